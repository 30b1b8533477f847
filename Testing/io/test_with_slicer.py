"""Files exchanged with Slicer's own readers and writers."""

import gzip
import zlib

import nibabel
import numpy as np
import pytest

from lungtexture import io
from lungtexture.image import Grid, RecistLine, Volume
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


def assert_read_as_by_slicer(path):
    import vtk

    node, matrix = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "ct", 0), vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    array = slicer.util.arrayFromVolume(node)
    affine = np.diag([-1, -1, 1, 1]) @ slicer.util.arrayFromVTKMatrix(matrix)[:, [2, 1, 0, 3]]
    read = io.read_image(path)
    assert_same(read, Volume(array, Grid.from_affine(array.shape, affine)))
    return read


@pytest.mark.parametrize("change", ["none", "moved", "mirrored", "scaled"])
def test_nifti_is_placed_as_by_slicer(tmp_path, scene, change):
    qform = np.diag([-1, -1, 1, 1]) @ CT.grid.affine[:, [2, 1, 0, 3]]
    changes = {
        "moved": np.eye(4) + 9 * np.eye(4, k=3),
        "mirrored": np.diag([-1, 1, 1, 1]),
        "scaled": np.diag([2, 2, 3, 1]),
    }
    for qform_code, sform_code in np.ndindex(3, 4):
        image = nibabel.Nifti1Image(CT.array.T, None)
        image.header.set_qform(qform, qform_code)
        image.header.set_sform(qform @ changes.get(change, np.eye(4)), sform_code)
        nibabel.save(image, tmp_path / "a.nii.gz")
        notes = assert_read_as_by_slicer(tmp_path / "a.nii.gz").info.notes
        is_contradiction = sform_code and change != "none" and (qform_code or change == "scaled")
        assert [note.code for note in notes] == ["two-positions"] * bool(is_contradiction)


LITTLE, BIG = CT.array.tobytes(), CT.array.byteswap().tobytes()
NRRD = "NRRD0005\ntype: signed short int\ndimension: 3\nsizes: 26 20 12\n"
PLACED = "space: RAS\nspace directions: (0,0.7,0) (-0.9, 0, 0) (0,0,2.5)\nspace origin: (1,2,3)\n"
META = "ObjectType = Image\nNDims = 3\nDimSize = 26 20 12\nElementType = MET_SHORT\n"
SPACED = "ElementSpacing = 0.7 0.9 2.5\nOrigin = 1 2 3\nOrientation = 0 1 0 -1 0 0 0 0 1\n"
HEADERS = {
    "spacings.nrrd": (NRRD + "spacings: 0.7 0.9 2.5\nendian: big\nencoding: raw\n\n", BIG),
    "windows.nrrd": ((NRRD + PLACED + "endian: little\nencoding: gz\n\n").replace("\n", "\r\n"), gzip.compress(LITTLE)),
    "parts.nrrd": (
        NRRD + PLACED + "endian: big\nencoding: gzip\n\n",
        gzip.compress(BIG[:99]) + gzip.compress(BIG[99:]),
    ),
    "last.nhdr": (NRRD + PLACED + "endian: little\nencoding: raw\nbyte skip: -1\ndata file: data\n", b"x" * 7 + LITTLE),
    "skip.nhdr": (
        NRRD + PLACED + "endian: little\nencoding: gzip\nbyte skip: 7\ndatafile: ./data\n",
        gzip.compress(b"x" * 7 + LITTLE),
    ),
    "lines.nhdr": (
        NRRD + PLACED + "endian: little\nencoding: raw\nline skip: 2\ndata file: data\n",
        b"a\nb\n" + LITTLE,
    ),
    "last.mhd": (META + SPACED + "HeaderSize = -1\nElementDataFile = data\n", b"x" * 999 + LITTLE),
    "skip.mhd": (
        META + SPACED + "HeaderSize = 9\nElementByteOrderMSB = True\nElementDataFile = data\n",
        b"x" * 9 + BIG,
    ),
    "size.mha": (META + "ElementSize = 0.7 0.9 2.5\nBinaryDataByteOrderMSB = T\nElementDataFile = LOCAL\n", BIG),
    "both.mha": (META + SPACED + "Offset = 4 5 6\nElementSize = 1 1 5\nElementDataFile = Local\n", LITTLE),
    "orders.mha": (
        META + SPACED + "BinaryDataByteOrderMSB = False\nElementByteOrderMSB = True\nElementDataFile = LOCAL\n",
        LITTLE,
    ),
    "packed.mhd": (META + SPACED + "CompressedData = True\nElementDataFile = data\n", zlib.compress(LITTLE)),
}


@pytest.mark.parametrize("name", HEADERS)
def test_unusual_headers_are_read_as_by_slicer(tmp_path, scene, name):
    header, data = HEADERS[name]
    (tmp_path / "data").write_bytes(data)
    (tmp_path / name).write_bytes(header.encode() + (b"" if name.endswith(("hdr", "mhd")) else data))
    np.testing.assert_array_equal(assert_read_as_by_slicer(tmp_path / name).array, CT.array)
