"""Real lesions and their thin shells, against MIRP."""

import re

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

import lungtexture as lt

mirp = pytest.importorskip("mirp", reason="MIRP needs numpy 2.4")

pytestmark = pytest.mark.filterwarnings("ignore:builtin type .* has no __module__")
NOT_IN_MIRP = re.compile("_ombb|_mvee|ivh_auc")
AGGREGATIONS = {
    "2D_avg": ("2d_average", "2d_avg"),
    "2D_comb": ("2d_slice_merge", "2d_s_mrg"),
    "2_5D_avg": ("2.5d_direction_merge", "2.5d_d_mrg"),
    "2_5D_comb": ("2.5d_volume_merge", "2.5d_v_mrg"),
    "3D_avg": ("3d_average", "3d_avg"),
    "3D_comb": ("3d_volume_merge", "3d_v_mrg"),
}


def lesion(data, case, shell):
    ct, mask = (
        lt.Volume.from_sitk(SimpleITK.ReadImage(data / "lesions" / case / f"{name}.nrrd")).to_lps()
        for name in ("ct", "mask")
    )
    box = ct.grid.grow(mask.bounding_box(), 11)
    ct, voxels = ct.crop(box), mask.crop(box).array > 0
    if shell:
        voxels = ~voxels & (ndimage.distance_transform_edt(~voxels, ct.grid.spacing_kji) <= 2.6)
    return ct, ct.with_array(voxels)


def mirp_features(ct, mask, aggregations, families, folder):
    paths = [str(folder / name) for name in ("ct.nrrd", "mask.nrrd")]
    for volume, path in zip((ct, mask), paths, strict=True):
        SimpleITK.WriteImage(volume.to_sitk(), path)
    by_slice = aggregations[0].startswith("2D")
    directional = [AGGREGATIONS[name][0] for name in aggregations]
    (table,) = mirp.extract_features(
        image=paths[0],
        mask=paths[1],
        image_modality="ct",
        by_slice=by_slice,
        base_feature_families=families,
        base_discretisation_method="fixed_bin_size",
        base_discretisation_bin_width=25.0,
        resegmentation_intensity_range=[-1000.0, 400.0],
        **{f"{name}_spatial_method": directional for name in ("glcm", "glrlm")},
        **{
            f"{name}_spatial_method": ["2d", "2.5d"] if by_slice else ["3d"]
            for name in ("glszm", "gldzm", "ngtdm", "ngldm")
        },
    )
    return {our_name(name): value for name, value in table.iloc[0].items()}


def our_name(name):
    name = re.sub(r"_fbs_w25.0|_d1|_a0.0", "", name)
    for ours, (_, theirs) in AGGREGATIONS.items():
        name = name.replace(theirs, ours)
    return name.replace("2.5d", "2_5D").replace("2d", "2D").replace("3d", "3D")


@pytest.mark.parametrize(
    ("case", "shell", "aggregations", "everything"),
    [
        ("LIDC-IDRI-0003_n3", False, ("3D_avg", "3D_comb"), True),
        ("LIDC-IDRI-0003_n2", True, ("2D_avg", "2D_comb", "2_5D_avg", "2_5D_comb"), True),
        ("LIDC-IDRI-0003_n4", True, ("3D_avg", "3D_comb"), False),
        ("CancerData-PAT3", False, ("3D_avg", "3D_comb"), False),
    ],
)
def test_values_equal_mirps(data, tmp_path, case, shell, aggregations, everything):
    """MIRP samples Moran's I on more than 1000 voxels, so the larger regions leave morphology out."""
    ct, mask = lesion(data, case, shell)
    families = (
        ["all"] if everything else ["statistics", "ih", "ivh", "glcm", "glrlm", "glszm", "gldzm", "ngtdm", "ngldm"]
    )
    theirs = mirp_features(ct, mask, aggregations, families, tmp_path)
    ours = lt.extract(ct, mask, "ibsi-a", {"range_hu": (-1000, 400), "aggregations": aggregations})
    names = [n for n in ours if not NOT_IN_MIRP.search(n) and (everything or not n.startswith(("morph", "loc")))]
    assert len(names) >= 183
    assert {name: ours[name] for name in names} == pytest.approx({name: theirs[name] for name in names}, 1e-6, 1e-10)
    assert np.isfinite(list(ours.values())).all()
