"""Files exchanged with Slicer's own readers and writers."""

import numpy as np
import pytest

from lungtexture import io
from lungtexture.image import RecistLine, Volume
from Testing.io.volumes import assert_same, block
from Testing.phantoms import OBLIQUE, noise, restack

slicer = pytest.importorskip("slicer")

CT = noise((12, 20, 26), direction=OBLIQUE)
MASKS = {
    "lésion 肺": block(CT.grid, np.s_[2:5, 3:9, 4:15]),
    "apart": block(CT.grid, np.s_[7:9, 11:19, 2:5]),
    "overlapping": block(CT.grid, np.s_[4:7, 5:12, 6:9]),
}


@pytest.fixture
def scene(tmp_path_factory):
    from Testing.host.scene import start_scene

    if not hasattr(slicer, "mrmlScene"):
        start_scene(tmp_path_factory.getbasetemp())
    yield slicer.mrmlScene
    slicer.mrmlScene.Clear()


def save_node(node, path):
    storage = node.GetScene().AddNode(node.CreateDefaultStorageNode())
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize("count", [2, 3], ids=["one layer", "two layers"])
@pytest.mark.parametrize("is_left_handed", [False, True])
def test_segmentations_go_both_ways(tmp_path, scene, count, is_left_handed):
    ct = restack(CT, flips=(is_left_handed, False, False))
    masks = {name: mask.on_grid(ct.grid) for name, mask in list(MASKS.items())[:count]}
    io.write(ct, tmp_path / "ct.nrrd")
    io.write_segmentation(
        masks | {"empty": Volume.empty_mask(ct.grid)}, tmp_path / "ours.seg.nrrd", colours={"apart": (0.25, 0.5, 1)}
    )
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "ct.nrrd"), "ct", 0)
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "ours.seg.nrrd"))
    segmentation = node.GetSegmentation()
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(volume), CT.array)
    assert segmentation.GetNumberOfSegments() == count + 1
    assert segmentation.GetNthSegment(1).GetColor() == (0.25, 0.5, 1)
    for name in masks:
        array = slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentation.GetSegmentIdBySegmentName(name), volume)
        np.testing.assert_array_equal(array, MASKS[name].array)

    painted = block(CT.grid, np.s_[9:12, 0:2, 20:26])  # beyond the block that we stored
    empty = segmentation.GetSegmentIdBySegmentName("empty")
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted.array.astype(np.uint8), node, empty, volume)
    read = io.read_masks(save_node(node, tmp_path / "theirs.seg.nrrd"), ct)
    assert list(read) == [*masks, "empty"]
    for name, mask in (masks | {"empty": painted}).items():
        assert_same(read[name], mask)
        assert read[name].info.notes == ()


def test_slicer_takes_the_whole_scan_as_the_reference_geometry(tmp_path, scene):
    io.write(MASKS["apart"], tmp_path / "a.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "a.seg.nrrd"))
    labels = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    extent = slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY
    assert slicer.modules.segmentations.logic().ExportAllSegmentsToLabelmapNode(node, labels, extent)
    assert_same(io.read_image(save_node(labels, tmp_path / "labels.nrrd")), MASKS["apart"])


def test_lines_go_both_ways(tmp_path, scene):
    line = RecistLine((-30.5, 13, 206), (-25, 18.25, 209))
    io.write_line(line, tmp_path / "ours.mrk.json")
    node = scene.GetNodeByID(slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "ours.mrk.json")))
    assert node.IsA("vtkMRMLMarkupsLineNode")
    assert slicer.util.arrayFromMarkupsControlPoints(node).tolist() == [[30.5, -13, 206], [25, -18.25, 209]]
    assert node.GetNumberOfDefinedControlPoints() == 2
    assert io.read_line(save_node(node, tmp_path / "theirs.mrk.json")) == line
