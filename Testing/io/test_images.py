import gzip
import os
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import Grid, Volume
from Testing.io.volumes import assert_same
from Testing.phantoms import OBLIQUE, noise, restack

ENDINGS = ["nrrd", "nii", "nii.gz", "mha"]
SCAN = noise(direction=OBLIQUE)


@pytest.mark.parametrize("ending", ENDINGS)
@given(
    order=st.permutations(range(3)),
    flips=st.tuples(*[st.booleans()] * 3),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "i4", "u4", "i8", "f4", "f8"]),
)
def test_simpleitk_and_we_read_each_other(tmp_path_factory, ending, order, flips, dtype):
    path = tmp_path_factory.getbasetemp() / f"exchanged-{ending[-2:]}.{ending}"
    volume = restack(SCAN.with_array(SCAN.array.astype(dtype)), order, flips)
    io.write(volume, path)
    assert_same(Volume.from_sitk(SimpleITK.ReadImage(path)), volume)
    SimpleITK.WriteImage(volume.to_sitk(), path, useCompression=flips[0])
    read = io.read_image(path)
    assert_same(read, volume)
    assert (read.shape, read.dtype, read.info.notes) == (volume.shape, volume.dtype, ())


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_accented_path_and_a_wrong_ending(tmp_path, ending):
    path = tmp_path / "Zoë 肺" / f"é.{ending.upper()}"
    io.write(SCAN, path)
    assert_same(io.read_ct(path.rename(path.with_name("é.dcm"))), SCAN)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("a.nhdr", {}),
        ("a.nrrd", {"encoding": "bzip2"}),
        ("a.nrrd", {"encoding": "ascii"}),
        ("a.nrrd", {"encoding": "raw"}),
    ],
)
def test_nrrd_in_ras_centimetres_and_big_endian(tmp_path, name, fields):
    to_ras_cm = np.array([-0.1, -0.1, 0.1])
    header = {
        "space": "RAS",
        "space units": ["cm"] * 3,
        "space directions": (SCAN.grid.axes * SCAN.spacing).T * to_ras_cm,
        "space origin": SCAN.grid.origin * to_ras_cm,
    }
    nrrd.write(str(tmp_path / name), SCAN.array.astype(">i2"), header | fields, index_order="C")
    assert_same(io.read_ct(tmp_path / name), SCAN)


@pytest.mark.parametrize("compress", [False, True])
def test_metaimage_with_a_data_file(tmp_path, compress):
    path = tmp_path / "a.mhd"
    SimpleITK.WriteImage(SCAN.to_sitk(), path, useCompression=compress)
    header = path.read_text()
    path.write_text(header.replace("Offset", "Position"))
    assert_same(io.read_ct(path), SCAN)
    for old, new, message in [
        ("= a.", "= b.", "not found"),
        ("= a.", "= %d.", "many files"),
        ("ElementSp", "", "where"),
    ]:
        path.write_text(header.replace(old, new))
        with pytest.raises(InputError, match=message):
            io.read_ct(path)


def nifti(array=None, kind=nibabel.Nifti1Image):
    affine = np.diag([-1, -1, 1, 1]) @ SCAN.grid.affine[:, [2, 1, 0, 3]]
    return kind(SCAN.array.T if array is None else array, affine)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_with_an_intercept_an_extension_and_a_fourth_axis_of_one(tmp_path, kind):
    image = nifti(((SCAN.array.T[..., None] + 1024) * 2).astype(np.uint16), kind)
    image.header.set_slope_inter(0.5, -1024)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 2000))
    nibabel.save(image, tmp_path / "a.nii.gz")
    assert_same(io.read_ct(tmp_path / "a.nii.gz"), SCAN)


def test_nifti_with_two_positions_says_which_it_used(tmp_path):
    image = nifti()
    image.header.set_sform(image.affine, "scanner")
    image.header.set_qform(image.affine + np.eye(4, k=3), "scanner")
    image = nibabel.Nifti1Image(image.dataobj, None, image.header)
    nibabel.save(image, tmp_path / "a.nii")
    ct = io.read_ct(tmp_path / "a.nii")
    assert_same(ct, SCAN)
    assert "sform" in ct.info.notes[0]
    assert io.read_scan_info(tmp_path / "a.nii") == ct.info


def test_a_file_without_a_voxel_size_is_refused(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), SCAN.array)
    with pytest.raises(InputError, match="where its voxels lie"):
        io.read_ct(tmp_path / "a.nrrd")


def test_sheared_axes_are_refused_and_rounded_ones_accepted(tmp_path):
    image = nifti()
    nibabel.save(nibabel.Nifti1Image(image.dataobj, image.affine.round(4)), tmp_path / "rounded.nii")
    assert_same(io.read_ct(tmp_path / "rounded.nii"), SCAN, mm=0.002)
    image.affine[1, 2] += 0.6
    nibabel.save(nibabel.Nifti1Image(image.dataobj, image.affine), tmp_path / "tilted.nii")
    with pytest.raises(InputError, match="gantry tilt"):
        io.read_ct(tmp_path / "tilted.nii")


@pytest.mark.parametrize("ending", ["nrrd", "nii", "mha"])
@pytest.mark.parametrize(("shape", "is_vector"), [((4, 5), False), ((2, 3, 4, 5), False), ((3, 4, 5, 3), True)])
def test_what_is_not_one_scalar_volume_is_refused(tmp_path, ending, shape, is_vector):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.ones(shape, "i2"), is_vector), tmp_path / f"a.{ending}")
    with pytest.raises(InputError, match="3D"):
        io.read_image(tmp_path / f"a.{ending}")


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_file_is_refused_wherever_it_ends(tmp_path, ending, compress):
    path = tmp_path / f"a.{ending}"
    SimpleITK.WriteImage(SCAN.to_sitk(), path, useCompression=compress)
    content = path.read_bytes()
    for length in [*range(0, len(content), 37), len(content) - 9]:
        path.write_bytes(content[:length])
        with pytest.raises(InputError):
            io.read_ct(path)


@pytest.mark.parametrize("ending", ["nrrd", "nii.gz", "mha"])
def test_a_flipped_bit_in_compressed_voxels_is_refused(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    io.write(SCAN, path)
    content = bytearray(path.read_bytes())
    content[-200] ^= 4
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        io.read_image(path)


@pytest.mark.parametrize("ending", ["nrrd", "mha"])
@pytest.mark.parametrize(("sizes", "message"), [(b"90000 90000 90000", "are accepted"), (b"512 512 100", "damaged")])
def test_a_header_that_claims_too_much_is_refused(tmp_path, ending, sizes, message):
    path = tmp_path / f"a.{ending}"
    io.write(SCAN, path)
    path.write_bytes(path.read_bytes().replace(b"11 9 7", sizes))
    with pytest.raises(InputError, match=message):
        io.read_ct(path)


def test_a_nifti_header_that_claims_too_much_is_refused(tmp_path):
    header = nifti().header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match="are accepted"):
        io.read_ct(tmp_path / "a.nii")


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_voxels_beyond_the_header_are_not_unpacked(tmp_path):
    io.write(SCAN, tmp_path / "a.nrrd")
    header = (tmp_path / "a.nrrd").read_bytes().partition(b"\n\n")[0]
    (tmp_path / "a.nrrd").write_bytes(header + b"\n\n" + gzip.compress(bytes(2**20)) * 1000)

    def refuse():
        with pytest.raises(InputError, match="damaged"):
            io.read_ct(tmp_path / "a.nrrd")

    assert peak_bytes(refuse) < 2**23


@pytest.mark.parametrize("ending", ["nrrd", "nii.gz", "mha", "seg.nrrd"])
def test_a_small_mask_on_a_large_scan_takes_little_memory(tmp_path, ending):
    grid = Grid((600, 512, 512), (0.7, 0.8, 0.5), (1, 2, 3))
    box = (slice(301, 330), slice(100, 120), slice(400, 431))
    mask = Volume.from_block(np.ones((29, 20, 31), bool), box, grid)
    path, read = tmp_path / f"a.{ending}", []
    assert peak_bytes(lambda: io.write(mask, path)) < 2**23
    assert peak_bytes(lambda: read.append(io.read_mask(path, Volume.empty_mask(grid)))) < 2**23
    assert (read[0].bounding_box(), read[0].count()) == (box, mask.count())


@pytest.mark.parametrize("ending", ["nrrd", "nii.gz", "mha"])
def test_a_scan_is_held_once(tmp_path, ending):
    scan = noise((64, 512, 500))
    io.write(scan, tmp_path / f"a.{ending}")
    assert peak_bytes(lambda: io.read_ct(tmp_path / f"a.{ending}")) < 1.3 * scan.array.nbytes


@pytest.mark.parametrize("ending", [*ENDINGS, "seg.nrrd"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, ending):
    resource = pytest.importorskip("resource")
    path, scan = tmp_path / f"a.{ending}", noise((20, 30, 40))
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match="could not be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            io.write(scan.with_array(scan.array > -300), path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "earlier")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_folder_and_an_unreadable_file_are_refused(tmp_path, monkeypatch):
    io.write(SCAN, tmp_path / "a.nrrd")
    (tmp_path / "a.nrrd").chmod(0)
    tmp_path.chmod(0o555)
    monkeypatch.chdir(tmp_path)
    user = os.geteuid()
    os.seteuid(user or 65534)  # permissions do not bind root
    try:
        with pytest.raises(InputError, match="folder that you can write to"):
            io.write(SCAN, "b.nrrd")
        with pytest.raises(InputError, match="permissions"):
            io.read_ct("a.nrrd")
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o700)


def test_wrong_paths_are_refused_without_showing_their_folder(tmp_path):
    folder = tmp_path / "Smith_John"
    folder.mkdir()
    (folder / "a.nrrd").write_text("<html>Sign in</html>")
    for work, message in [
        (lambda: io.read_ct(folder / "b.nrrd"), "'b.nrrd' was not found"),
        (lambda: io.read_ct(folder / "a.nrrd"), "not an image in a known format"),
        (lambda: io.read_ct(folder), "holds no CT series"),
        (lambda: io.write(SCAN, folder / "a.png"), "no known ending"),
    ]:
        with pytest.raises(InputError, match=message) as refusal:
            work()
        assert "Smith" not in str(refusal.value)


def test_plain_formats_import_no_heavy_library(tmp_path):
    io.write(SCAN, tmp_path / "a.nrrd")
    code = (
        "import sys, lungtexture.io as io; io.read_ct(sys.argv[1]);"
        "print(*{'pydicom', 'highdicom', 'SimpleITK', 'nibabel', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.nrrd"], text=True).strip() == ""


@pytest.mark.parametrize("ending", ["nrrd", "nii.gz", "mha"])
def test_no_flipped_bit_in_compressed_data_gives_other_voxels(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    SimpleITK.WriteImage(SCAN.to_sitk(), path, useCompression=True)
    content = path.read_bytes()
    for place in range(len(content) - 1000, len(content), 13):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        with suppress(InputError):
            assert_same(io.read_image(path), SCAN)


@pytest.mark.parametrize("ending", ["nrrd", "mha"])
def test_a_line_end_may_follow_raw_voxels_but_no_further_row(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    SimpleITK.WriteImage(SCAN.to_sitk(), path)
    path.write_bytes(path.read_bytes() + b"\r\n")
    assert_same(io.read_ct(path), SCAN)
    path.write_bytes(path.read_bytes().replace(b"11 9 7", b"10 9 7"))
    with pytest.raises(InputError, match="damaged"):
        io.read_ct(path)


def test_nifti_keeps_its_own_voxels_and_what_is_no_number(tmp_path):
    array = SCAN.array.astype(">f4")
    array[1, 2, 3] = np.nan
    nibabel.save(
        nibabel.Nifti1Image(array.T, nifti().affine, nibabel.Nifti1Header(endianness=">")), tmp_path / "a.nii.gz"
    )
    io.write(noise(seed=1), tmp_path / "a.nii")
    assert_same(io.read_image(tmp_path / "a.nii.gz"), SCAN.with_array(array))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("encoding: gzip\ndata file: %d.gz 0 6 1", "many compressed files"),
        ("encoding: gzip\nbyte skip: 9000000000", "damaged"),
        ('encoding: raw\nspace units: "s" "s" "s"', "not a length"),
    ],
)
def test_nrrd_that_gives_no_sure_volume_is_refused(tmp_path, fields, message):
    header = "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 11 9 7\nspace: LPS\nspace directions: (1,0,0) (0,2,0) (0,0,3)"
    (tmp_path / "a.nrrd").write_text(f"{header}\n{fields}\n\n")
    with pytest.raises(InputError, match=message):
        io.read_image(tmp_path / "a.nrrd")


def test_layers_that_come_last_are_read_only_where_nothing_needs_verifying(tmp_path):
    layers = np.stack([SCAN.array > -300, SCAN.array < -600]).astype("u1")
    header = {
        "space": "LPS",
        "space directions": [*(SCAN.grid.axes * SCAN.spacing).T, [np.nan] * 3],
        "space origin": SCAN.grid.origin,
        "kinds": ["domain"] * 3 + ["list"],
        "Segment0_Name": "a",
        "Segment1_Name": "b",
    }
    nrrd.write(path := str(tmp_path / "a.seg.nrrd"), layers, header | {"encoding": "raw"}, index_order="C")
    np.testing.assert_array_equal(io.read_mask(path, SCAN, "b").array, layers[1])
    nrrd.write(path, layers, header, index_order="C")
    with pytest.raises(InputError, match="layer after layer"):
        io.read_mask(path, SCAN, "b")


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 4, 5), (3, 4, 1)])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_thin_volume_stays_three_dimensional(tmp_path, ending, shape):
    thin = SCAN.crop(tuple(slice(1, 1 + size) for size in shape))
    io.write(thin, tmp_path / f"a.{ending}")
    assert_same(io.read_image(tmp_path / f"a.{ending}"), thin)


def test_nrrd_with_a_file_for_each_slice(tmp_path):
    for k, plane in enumerate(SCAN.array):
        plane.tofile(tmp_path / f"{k}.raw")
    header = "NRRD0005\ntype: short\ndimension: 3\nsizes: 11 9 7\nspacings: 1 2 3\nendian: little\nencoding: raw\n"
    (tmp_path / "a.nhdr").write_text(header + "data file: %d.raw 0 6 1\n")
    np.testing.assert_array_equal(io.read_image(tmp_path / "a.nhdr").array, SCAN.array)
    (tmp_path / "3.raw").write_bytes(b"short")
    with pytest.raises(InputError, match="damaged"):
        io.read_image(tmp_path / "a.nhdr")
