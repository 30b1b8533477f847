import pytest

from lungtexture.visits import contradictions


def visit(months, date, patient="P1", lesion="lesion-1"):
    return {"patient": patient, "lesion": lesion, "months_since_sabr": months, "scan_date": date}


FIRST = visit(3, "2020-04-01")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (visit(6, "2022-04-01"), "at 3 months is dated 24.0 months before the one at 6"),
        (visit(24, "2020-07-01", "p1"), "3.0 months before the one at 24"),
        (visit(3, "2021-04-01"), "12.0 months before the one at 3"),
        (visit(4, "2020-03-25"), "0.2 months after the one at 4"),
    ],
)
def test_months_that_contradict_the_dates_mark_both_visits(other, words):
    notes = contradictions([FIRST, visit(3, "2020-04-01", "P2"), other, FIRST])
    assert (sorted(notes), notes[0].code) == ([0, 2, 3], "months-contradict-dates")
    assert words in notes[0]


@pytest.mark.parametrize(
    "other",
    [
        visit(6, "2020-08-05"),
        visit(24, "2022-04-20"),
        visit(24, "2020-04-01"),
        visit(3, "2023-01-01", lesion="lesion-2"),
        visit(float("nan"), "2023-01-01"),
        visit(None, "2023-01-01"),
        visit(12, float("nan")),
        {"patient": "P1"},
    ],
)
def test_a_late_appointment_a_dummy_date_another_lesion_and_a_gap_are_no_contradiction(other):
    assert contradictions([FIRST, other]) == {}
