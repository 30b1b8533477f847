"""The response maps and feature values of the IBSI's second chapter."""

import csv

import numpy as np
import pytest
import SimpleITK

import lungtexture as lt
from lungtexture import filters
from lungtexture.image import Grid, Volume

MAPS = (
    "1.a.1 1.a.2 1.a.3 1.a.4 1.b.1 2.a 2.b 2.c 3.a.1 3.a.2 3.a.3 3.b.1 3.b.2 3.b.3 3.c.1 3.c.2 3.c.3 4.a.1 4.a.2 "
    "4.b.1 4.b.2 5.a.1 5.a.2 6.a.1 6.a.2 7.a.1 7.a.2 8.a.1 8.a.2 8.a.3 9.a 9.b.1 10.b.1"
)
CONFIGURATIONS = {"A": {"resample_mm": None}, "B": {"resample_mm": 1, "interpolation": "cubic", "lattice": "scan"}}
COLUMNS = {
    "mean": {"support": "support"},
    "log": {"sigma_mm": "sigma_mm", "truncate": "truncate_sigmas"},
    "laws": {"kernels": "kernel", "pooling": "pooling", "energy_delta": "energy_delta"},
    "wavelet": {"wavelet": "wavelet", "level": "level", "bands": "kernel", "pooling": "pooling"},
    "gabor": {key: key for key in ("sigma_mm", "lambda_mm", "gamma", "theta_deg", "theta_step_deg", "pooling")},
    "simoncelli": {"level": "level"},
    "riesz": {"sigma_mm": "sigma_mm", "level": "level"},
}


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read(path):
    """The standard names its axes by the file's indices, whatever the header's directions."""
    volume = Volume.from_sitk(SimpleITK.ReadImage(path))
    return Volume(volume.array, Grid(volume.shape, volume.spacing))


def filter_of(row):
    kind = row["filter"].split("_")[0]
    settings = {key: row[column] for key, column in COLUMNS[kind].items() if row.get(column)}
    if kind == "riesz":
        settings["order"] = row["riesz_order"].split()
    dimensions = 3 if row["dim"] == "3D" or row["orthogonal_planes"] == "1" else 2
    return {"type": kind, "dimensions": dimensions, "padding": row["padding"], **settings}


def test_every_published_map_is_tested(data):
    assert [row["test_id"] for row in rows(data / "ibsi/ibsi2_phase1.csv")] == MAPS.split()
    assert len(MAPS.split()) == 33


@pytest.mark.parametrize("name", MAPS.split())
def test_response_map(data, name):
    (row,) = (row for row in rows(data / "ibsi/ibsi2_phase1.csv") if row["test_id"] == name)
    (response,) = filters.apply(read(data / "ibsi" / row["image_file"]), filter_of(row)).values()
    error = np.abs(response.array - read(data / "ibsi" / row["map_file"]).array).max()
    assert error <= float(row["tolerance"])


@pytest.fixture(scope="module")
def phantom(data):
    ct, mask = (read(data / f"ibsi/ct_phantom/{name}.nii.gz") for name in ("image", "mask"))
    return ct, mask.with_array(mask.array > 0)


def test_every_published_value_is_tested(data):
    values = [row for row in rows(data / "ibsi/ibsi2_phase2.csv") if row["value"]]
    assert len(values) == 323
    assert {row["test_id"] for row in values} == {f"{n}.{letter}" for n in range(1, 10) for letter in CONFIGURATIONS}


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("number", range(1, 10))
def test_features_of_a_filtered_ct(data, phantom, number, configuration):
    reference = [row for row in rows(data / "ibsi/ibsi2_phase2.csv") if row["test_id"] == f"{number}.{configuration}"]
    bank = [] if reference[0]["filter"] == "none" else [filter_of(reference[0])]
    settings = {"range_hu": (-1000, 400), "features": "stat", "filters": bank, "filtered_features": "stat"}
    features = lt.extract(*phantom, settings=settings | CONFIGURATIONS[configuration])
    prefix = "".join(f"{name}_" for name in filters.response_names(bank))
    misses = {}
    for row in (row for row in reference if row["value"]):
        found, expected = features[prefix + row["tag"]], float(row["value"])
        if not any(abs(value - expected) <= float(row["tolerance"]) for value in (found, float(f"{found:.3g}"))):
            misses[row["tag"]] = found, expected, row["tolerance"]
    assert not misses
