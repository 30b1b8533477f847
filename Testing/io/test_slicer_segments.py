import nrrd
import numpy as np
import pytest
import SimpleITK

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Volume
from Testing.io.volumes import assert_same, block, speckle
from Testing.phantoms import OBLIQUE, noise

CT = noise((12, 20, 26), direction=OBLIQUE)
MASKS = {
    "lésion: 1 =肺": block(CT.grid, np.s_[2:5, 3:9, 4:15]),
    "overlapping \\n": block(CT.grid, np.s_[4:7, 5:12, 6:9]),
    "apart": block(CT.grid, np.s_[7:9, 11:19, 2:5]),
}


def test_overlapping_segments_take_few_layers_and_only_their_extent(tmp_path):
    io.write_segmentation(MASKS | {"none": Volume.empty_mask(CT.grid)}, tmp_path / "a.seg.nrrd")
    image = SimpleITK.ReadImage(tmp_path / "a.seg.nrrd")
    assert (image.GetSize(), image.GetNumberOfComponentsPerPixel()) == ((13, 16, 7), 2)
    assert io.mask_names(tmp_path / "a.seg.nrrd") == list(MASKS)
    for name, mask in MASKS.items():
        assert_same(io.read_mask(tmp_path / "a.seg.nrrd", CT, name), mask)
    with pytest.raises(InputError, match="'none' is empty"):
        io.read_mask(tmp_path / "a.seg.nrrd", CT, "none")
    with pytest.raises(InputError, match="Several regions match '1'"):
        io.read_mask(tmp_path / "a.seg.nrrd", CT, 1)


def test_more_segments_than_a_byte_can_label(tmp_path):
    masks = {f"s{n}": block(CT.grid, np.unravel_index(n * 7, CT.shape)) for n in range(260)}
    io.write_segmentation(masks, tmp_path / "a.seg.nrrd")
    for name in ("s0", "s254", "s255", "s259"):
        assert_same(io.read_mask(tmp_path / "a.seg.nrrd", CT, name), masks[name])


def test_segments_of_the_same_name_keep_apart(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    io.write_segmentation({"GTV": speckle(CT.grid, 1), "GTW": speckle(CT.grid, 2)}, path)
    path.write_bytes(path.read_bytes().replace(b":=GTW", b":=GTV"))
    assert_same(io.read_mask(path, CT, "GTV (2)"), speckle(CT.grid, 2))
    with pytest.raises(InputError, match=r"'GTV \(1\)', 'GTV \(2\)'"):
        io.read_mask(path, CT, "GTV")


def test_slicer_4_10_gave_each_segment_a_layer(tmp_path):
    io.write_segmentation({"a": speckle(CT.grid, 1), "b": speckle(CT.grid, 2)}, tmp_path / "a.seg.nrrd")
    array, header = nrrd.read(str(tmp_path / "a.seg.nrrd"))
    header = {key: value for key, value in header.items() if not key.endswith(("_Layer", "_LabelValue"))}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), array, header)
    assert_same(io.read_mask(tmp_path / "a.seg.nrrd", CT, "b"), speckle(CT.grid, 2))
    nrrd.write(str(tmp_path / "a.seg.nrrd"), array, header | {"Segmentation_MasterRepresentation": "Fractional"})
    with pytest.raises(InputError, match="fractional"):
        io.read_mask(tmp_path / "a.seg.nrrd", CT, "b")


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ({}, "no segment"),
        ({"scan": CT}, "no mask"),
        ({"small": MASKS["apart"].tight(), "large": speckle(CT.grid)}, "'large' lies outside"),
    ],
)
def test_what_would_lose_voxels_is_not_written(tmp_path, segments, message):
    with pytest.raises(InputError, match=message):
        io.write_segmentation(segments, tmp_path / "a.seg.nrrd")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "count"), [("Segmentation", 7), ("SegmentationOverlapping", 8)])
def test_slicers_sample_files(data, name, count):
    path = data / "formats" / f"{name}.seg.nrrd"
    masks = io.read_masks(path, io.read_ct(data / "formats" / "CTChest4.nrrd"))
    image = SimpleITK.ReadImage(path)
    layers = SimpleITK.GetArrayFromImage(image).reshape(34, 128, 128, -1)
    assert len(masks) == count
    for place in range(count):
        name, layer, label = (image.GetMetaData(f"Segment{place}_{key}") for key in ("Name", "Layer", "LabelValue"))
        np.testing.assert_array_equal(masks[name].array, layers[..., int(layer)] == int(label))
