import numpy as np
import pandas as pd
import pytest

from lungtexture.errors import InputError
from lungtexture.models import read_dataset
from Testing.models.cohorts import LABEL, cohort

TABLE = cohort(30, rows=3)
TRUE = np.repeat(np.arange(30), 3)


def ids(*patterns):
    return [pattern.format(number) for number in range(30) for pattern in patterns]


def patients(table, **settings):
    return pd.factorize(read_dataset(table, **LABEL, settings=settings).patients)[0].tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"patient": ids("P{:03}", "p-{:02}", "P {}")},
        {"ID": ids("LUNG1-{:03}", "LUNG1-{:03}_rescan", "LUNG1-{:03}_3m")},
        {"Patientennummer": np.repeat(np.arange(30) * 7, 3)},
        {"case": [f"c{number}" for number in range(90)], "diagnostics_Image-original_Hash": ids("{}", "{}", "{}")},
        {"wer": ids("P{}", "P{}", "P{}")},
        {"Bild": ids("p{}_a.nii", "p{}_b.nii", "p{}_c.nii")},
        {"case": ids("{}a", "{}b", "{}c")},
        {"case": [f"c{number}" for number in range(90)], "Study ID": ids("{}", "{}", "{}")},
    ],
)
def test_one_patients_rows_are_found_under_differing_ids(columns):
    table = TABLE.drop(columns="patient").assign(**columns)
    assert patients(table) == TRUE.tolist()
    assert any("count as one patient" in warning for warning in read_dataset(table, **LABEL).warnings)


def test_ids_that_start_with_a_centres_number_are_separate_patients():
    assert patients(cohort(90).assign(patient=ids("{}-1", "{}-2", "{}-3"))) == list(range(90))


def test_ids_that_start_with_their_class_are_separate_patients():
    assert patients(cohort(90).assign(patient=[f"{row % 2}-{row}" for row in range(90)])) == list(range(90))


@pytest.mark.parametrize("mark", [None, '"'])
@pytest.mark.parametrize("more", [{}, {"case": range(90)}])
def test_a_patient_may_be_named_on_the_first_row_alone(mark, more):
    table = TABLE.assign(**more, patient=TABLE["patient"].mask(TABLE["patient"].duplicated(), mark))
    assert patients(table) == TRUE.tolist()
    with pytest.raises(InputError, match="'patient' is empty for"):
        patients(table.assign(patient=TABLE["patient"].mask(TABLE.index > 60, mark)))


@pytest.mark.parametrize("pattern", ["{}", "{} Monate"])
def test_strangers_with_the_same_follow_up_stay_apart(pattern):
    table = cohort(90, effect=0).drop(columns="patient")
    assert patients(table.assign(Nachsorge=[pattern.format(row % 30) for row in range(90)])) == list(range(90))


def test_a_named_column_of_patients_is_believed():
    assert patients(TABLE.assign(patient=ids("{}-1", "{}-2", "{}-3")), patient="patient") == list(range(90))
