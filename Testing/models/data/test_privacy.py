import hashlib

import pytest

from lungtexture.models import read_dataset
from Testing.models.cohorts import LABEL, cohort

WORDS = [f"{start}{end}" for start in ("mül", "ros", "wil", "kor", "ham") for end in ("ler", "si", "son", "ton")] * 2


def shown(ids):
    return read_dataset(cohort().assign(patient=ids), **LABEL).keys["patient"].tolist()


@pytest.mark.parametrize(
    "form",
    [
        "Doe, Jane {n}",
        "Doe^Jane{n}",
        "Zoë Doe-{w}{a}",
        "{W}{a}",
        "{U}",
        "{W}_Hans_{n}",
        "{n}_{w}",
        "JD{y}0317",
        "17.03.{y}",
        "C:\\{n}",
    ],
)
def test_ids_that_tell_who_it_is_are_shown_as_numbers(form):
    ids = [
        form.format(n=n, w=word, W=word.title(), U=word.upper() + "E" * (n // 20), a="a" * (n // 20), y=1930 + n)
        for n, word in enumerate(WORDS)
    ]
    assert shown(ids) == [f"patient {number}" for number in range(1, 41)]


@pytest.mark.parametrize(
    "form", ["P{n}", "LIDC-IDRI-{n:04}", "Lung Study {n}", "{site}_{n}", "{hash}", "P{n}_2020-03-17", "{code}"]
)
def test_a_studys_codes_are_shown(form):
    sites, digest = ("Bonn", "Lyon", "Leeds", "Turin", "Delft"), lambda n: hashlib.sha256(bytes([n])).hexdigest()[:12]
    ids = [
        form.format(n=n, site=sites[n % 5], hash=digest(n), code=f"X{chr(65 + n // 8)}{'QRZ12345'[n % 8]}")
        for n in range(40)
    ]
    assert shown(ids) == ids


def test_a_patient_has_one_number_whether_or_not_others_are_left_out():
    table = cohort().assign(patient=[f"Doe, J{number}" for number in range(40)])
    dataset = read_dataset(table.assign(label=table["label"].where(table.index > 0)), **LABEL)
    assert (dataset.left_out["its outcome is empty"], dataset.keys["case"].iloc[0]) == (["case 1"], "case 2")
