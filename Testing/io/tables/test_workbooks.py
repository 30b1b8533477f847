import openpyxl
import pytest

from lungtexture.errors import InputError
from lungtexture.io.tables import read_table

CASES = [["patient", "lesion", "x"], ["P1", "a", 1.5], [None, "b", 2.5], [None, "c", 3.5], ["P2", "a", 4.5]]
LEGEND = [["Column", "Meaning"], ["patient", "the pseudonym"], ["lesion", "its letter"], ["x", "a length"]]


@pytest.fixture
def read(tmp_path):
    def read(*sheets, merged=(), hidden=False):
        book = openpyxl.Workbook()
        for number, rows in enumerate(sheets, 1):
            sheet = book.create_sheet(f"S{number}")
            for row in rows:
                sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if hidden else "visible"
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx")

    return read


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    assert read(LEGEND, CASES, merged=["A2:A4", "A5:A9"])["patient"].tolist() == ["P1", "P1", "P1", "P2"]


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([["Our cohort"], CASES[0]], ["A1:C1"]),
        ([CASES[0], [None, None, "mm"]], ["A1:A2", "B1:B2"]),
    ],
)
def test_merged_titles_and_headers_are_no_rows(read, top, merged):
    assert read(top + CASES[1:], merged=[*merged, "A3:A5"]).equals(read(CASES, merged=["A2:A4"]))


@pytest.mark.parametrize(
    "other", [CASES, [["Case", "died"], ["c1", 1]], [["Nr", "X"], [1, 2.5]], [[7, 1, 1.5], [8, 1, 2.5]]], ids=str
)
def test_a_second_sheet_of_cases_is_refused_unless_it_is_hidden(read, other):
    with pytest.raises(InputError, match="'S1' and 'S2' both seem to hold cases"):
        read(CASES, other)
    assert read(CASES, other, hidden=True).attrs == {}


def test_a_legend_is_passed_over_with_a_note(read):
    table = read(LEGEND, CASES)
    assert (len(table), table.attrs["notes"]) == (4, ("Of 't.xlsx' the sheet 'S2' is read, and not 'S1'.",))
