"""The IBSI's reference values, through the public function."""

import csv

import pytest
import SimpleITK

import lungtexture as lt
from lungtexture.features import PRESETS, describe

VALUES = {"digital": 482, "A": 346, "B": 346, "C": 210, "D": 210, "E": 210}


def phantom(data, config):
    folder = data / "ibsi" / ("ibsi1_digital" if config == "digital" else "ct_phantom")
    return [lt.Volume.from_sitk(SimpleITK.ReadImage(folder / f"{name}.nii.gz")) for name in ("image", "mask")]


def reference(data, config):
    with (data / "ibsi" / "ibsi1_reference.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["config"] == config and row["code"]]


def passes(value, row):
    expected, tolerance = float(row["value"]), float(row["tolerance"])
    return any(abs(x - expected) <= tolerance + 1e-12 * abs(expected) for x in (value, float(f"{value:.3g}")))


@pytest.mark.parametrize("config", VALUES)
def test_every_reference_value_passes(data, config):
    features = lt.extract(*phantom(data, config), preset=f"ibsi-{config.lower()}")
    rows = reference(data, config)
    standardised = [row for row in rows if row["value"]]
    assert len(standardised) == VALUES[config]
    failures = {
        row["tag"]: (features[row["tag"]], row["value"])
        for row in standardised
        if not passes(features[row["tag"]], row)
    }
    assert not failures
    assert set(features) == {row["tag"] for row in rows}
    assert not features.missing


def test_the_catalogue_has_the_standard_codes(data):
    codes = {row.name: row.code for row in describe(PRESETS["ibsi-digital"])}
    assert codes == {row["tag"]: row["code"] for row in reference(data, "digital")}
