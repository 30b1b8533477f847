"""Cells as real tables have them: codes for missing, units, categories spelt two ways, and PyRadiomics' arrays."""

import numpy as np
import pandas as pd
import pytest

from lungtexture.errors import InputError
from lungtexture.io.tables import read_table
from lungtexture.models import read_dataset
from lungtexture.models.data.missing import without_codes
from lungtexture.models.data.parsing import as_levels
from Testing.models.cohorts import LABEL, cohort

RANDOM = np.random.default_rng(0)
NORMAL, VOLUME, AGE = RANDOM.normal(size=40), RANDOM.lognormal(8, 1, 40), RANDOM.integers(50, 90, 40)


def planted(values, *codes):
    return np.r_[codes, values[len(codes) :]].astype(float)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (NORMAL, [-999]),
        (NORMAL, [-999] * 25),
        (NORMAL, [9999, 9999, -99]),
        (NORMAL, [99, 99]),
        (NORMAL, [-9999.9, 888]),
        (NORMAL, [-1000, -1000]),
        (NORMAL, [1e30, 1e30]),
        (NORMAL, [99]),
        (NORMAL, [-1, -1, -1]),
        (NORMAL * 150 - 400, [-9, -9, -9]),
        (AGE % 4 + 1, [-1]),
        (AGE % 2, [-9]),
        (VOLUME, [99, 99, 99]),
        (VOLUME, [-999]),
        (VOLUME, [-1, -1]),
        (VOLUME, [999, 999]),
        (AGE, [999]),
        (AGE % 4, [9, 9]),
        (NORMAL * 200 - 700, [-999, -999]),
    ],
)
def test_a_code_for_missing_gives_what_an_empty_cell_gives(values, codes):
    coded, empty = (
        read_dataset(cohort().assign(f1=planted(values, *each)), **LABEL) for each in (codes, [np.nan] * len(codes))
    )
    assert coded.features.equals(empty.features)
    assert any(note.code == "missing-code" and f"of f1 ({len(codes)} cells)" in note for note in coded.warnings)


@pytest.mark.parametrize(
    "values",
    [
        planted(AGE * 3 - 1150, -999, -999, -1000, -1000),
        planted(AGE, 99, 99, 88),
        planted(VOLUME.round(), 999, 999),
        planted(-VOLUME / VOLUME.max() / 4, -1, -1),
        planted(AGE - 100, -1024, -1024, -1000, -1000),
        planted(-AGE, -888),
        planted(AGE * 3, 3071, 3071),
        planted(VOLUME / VOLUME.max() / 50, 1, 1),
        planted(AGE % 4, 9),
        planted(NORMAL, 5000.5),
        planted(NORMAL + 100, 0, 0, 0),
        AGE % 2 * 2 - 1,
        AGE % 3 - 1,
    ],
)
def test_real_values_that_look_like_codes_stay(values):
    assert without_codes(pd.DataFrame({"x": values}, dtype=float), []).notna().all(axis=None)


@pytest.mark.parametrize("values", [planted(AGE % 2, -1, -1), planted(AGE, 99, 99, 99), planted(AGE % 3, 9)])
def test_what_may_be_a_code_or_a_value_stays_and_is_told_of(values):
    assert without_codes(pd.DataFrame({"x": values}), notes := [])["x"].tolist() == values.tolist()
    assert [note.code for note in notes] == ["possible-code"]


def test_the_public_tables_have_no_codes(data):
    for path in (data / "tables").glob("*.csv*"):
        without_codes(read_table(path).select_dtypes("number").astype(float), notes := [])
        assert notes == []


@pytest.mark.parametrize(
    "spell",
    [
        "{} mm".format,
        "{}HU".format,
        "{} %".format,
        lambda value: f"{value} cm³".replace(".", ","),
        "array({})".format,
        "[{}]".format,
        "np.float64({})".format,
        "({}+0j)".format,
        complex,
        np.array,
    ],
)
def test_numbers_with_one_unit_or_as_pyradiomics_prints_them_are_numbers(spell):
    table = cohort().assign(f1=[*map(spell, NORMAL[1:].tolist()), None])
    np.testing.assert_array_equal(read_dataset(table, **LABEL).features["f1"], [*NORMAL[1:], np.nan])


@pytest.mark.parametrize("odd", ["1.2 cm", "12", "<5 mm", "12-14 mm"])
def test_a_cell_with_another_unit_is_refused(odd):
    with pytest.raises(InputError, match=f"'f1' holds '{odd}'.*unit must be the same"):
        read_dataset(cohort().assign(f1=[f"{age} mm" for age in AGE[1:]] + [odd]), **LABEL)


def test_a_pattern_takes_no_other_word_and_says_what_it_took_and_what_it_did_not():
    table = cohort().assign(follow_up=AGE, Fallnummer=AGE + 1, f_mean=NORMAL, family="x")
    notes = {note.code: note for note in read_dataset(table, **LABEL).warnings}
    assert notes["features-named"] == "The features are: f0 to f5, f_mean."
    assert "words: Fallnummer, follow_up." in notes["pattern-strays"]
    assert "mostly text: family" in notes["text-features"]
    assert list(read_dataset(table, label="label", features=["fo*", "f1"]).features) == ["f1", "follow_up"]
    assert "follow_up" in read_dataset(table, label="label", features=["f*", "Follow_up"]).features


def test_an_included_column_is_a_number_despite_its_unit_and_has_one_indicator_for_two_sexes():
    table = cohort().assign(age=[f"{age % 9} years" for age in AGE], sex=["f", "Male", "female", "M ", "n/a"] * 8)
    features = read_dataset(table, label="label", features="age", settings={"include": ["sex"]}).features
    expected = pd.DataFrame({"age": AGE % 9, "sex=male": [0, 1, 0, 1, np.nan] * 8}, dtype=float)
    pd.testing.assert_frame_equal(features, expected)


@pytest.mark.parametrize(
    ("cells", "known", "levels"),
    [
        ("w weiblich m männlich", (), "weiblich weiblich männlich männlich"),
        ("Ko\u0308ln K\u00f6ln", (), "k\u00f6ln k\u00f6ln"),
        ("y yes n no", (), "yes yes no no"),
        ("I IIIa A AB", (), "i iiia a ab"),
        ("s small squamous", (), "s small squamous"),
        ("male f", ("m", "female"), "m female"),
        ("f female unknown", ("f", "female", "unknown"), "f female unknown"),
    ],
)
def test_an_initial_stands_for_its_one_word(cells, known, levels):
    assert as_levels(pd.Series(cells.split()), known).tolist() == levels.split()
