import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.io.tables import find_column, layout, read_table, table_text, write_table

CLEAN = 'case,site,x,count,note\n007,01,-48.5,1200,"small, solid"\n010,02,1028.25,3,Müller\n'
EXPECTED = pd.DataFrame(
    {
        "case": ["007", "010"],
        "site": ["01", "02"],
        "x": [-48.5, 1028.25],
        "count": [1200, 3],
        "note": ["small, solid", "Müller"],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = "case;site;x;count;note\n007;01;-48,5;1200;small, solid\n010;02;1028,25;3;Müller\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "western Windows": SEMICOLONS.encode("cp1252"),
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "thousands": SEMICOLONS.replace("1028,25", "1.028,25").replace("1200", "1 200"),
    "quoted decimal commas": CLEAN.replace("-48.5", '"-48,5"').replace("1028.25", '"1028,25"'),
    "title": "Cohort 2024, exported on Monday\n\n" + CLEAN,
    "padded title": "Cohort,,,,\n,,,,\n" + CLEAN,
    "comment": "# one, two, three, four, five\n" + CLEAN,
    "empty rows": f"{HEADER}\n\n,,,,\n{BODY} \n,,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace("case,site,x", " case , site,x ").replace(",-48.5,", ", -48.5 ,"),
    "repeated header": CLEAN.replace("010,", f"{HEADER}\n010,"),
    "units and total": f"{HEADER}\n,,mm,,\n{BODY}Total,,979.75,1203,\n",
    "minus sign": CLEAN.replace("-48", "−48"),
    "brackets": CLEAN.replace("-48.5", "(48.5)"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    pd.testing.assert_frame_equal(read(content), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("letter", "éÄµ€")
def test_a_single_accent_in_a_short_table_is_read_rightly(read, letter, encoding):
    assert read(f"case,x\n{letter},1\n".encode(encoding)).to_numpy().tolist() == [[letter, 1]]


def test_another_code_page_loses_no_row_or_number(read):
    assert read("a,b\nŤ,1\n".encode("cp1250"))["b"].tolist() == [1]


def test_a_workbook_reads_as_its_user_sees_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet()
    for row in (["Cohort"], [], ["Case", "x", "date"], [7, 1.5, datetime.datetime(2024, 1, 31)], [], [12, None, None]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", by_line=True)
    assert table["Case"].to_dict() == {4: "007", 6: "12"}
    assert table.loc[4, ["x", "date"]].tolist() == [1.5, "2024-01-31"]


def test_ids_stay_text_and_features_do_not(read):
    table = read(
        "PatientID,study_id,original_glcm_Id,code,long\n1.10,7,0.5,3,12345678901234567\n1.1,8,0.25,4,1\n", text=["Code"]
    )
    assert table.iloc[0].tolist() == ["1.10", "7", 0.5, "3", "12345678901234567"]


def test_missing_values_are_missing_numbers_but_stay_words(read):
    table = read("case,x,y\nNA,NA,NA\nb,1.5,solid\nc,#DIV/0!,\n")
    assert table["case"].tolist() == ["NA", "b", "c"]
    np.testing.assert_array_equal(table["x"], [np.nan, 1.5, np.nan])
    assert table["y"].tolist()[:2] == ["NA", "solid"]


def test_three_decimals_follow_the_rest_of_the_table(read):
    assert read("case;x\na;1,250\n")["x"][0] == read("case,x\na,1.250\n")["x"][0] == 1.25
    assert read("case;x;y\na;1.250;0.5\n")["x"][0] == 1.25
    assert (
        read("case,x\na,1.125\nb,830\n")["x"].tolist() == read("case;x\na;1,125\nb;830\n")["x"].tolist() == [1.125, 830]
    )
    assert read("case\tx\ty\na\t1,250\t0,5\n")["x"][0] == 1.25


@pytest.mark.parametrize(
    "content",
    [
        "case;days\na;1.250\nb;830\n",
        "case;days;y\na;1.250;0,5\nb;830;2\n",
        "case\tdays\ty\na\t1.250\t0,5\nb\t830\t2\n",
        'case,days,y\na,"1,250",0.5\nb,830,2\n',
        "case;days;y\na;1,250;0.5\nb;830;2\n",
    ],
)
def test_a_grouped_number_beside_a_plain_one_has_thousands(read, content):
    assert read(content)["days"].tolist() == [1250, 830]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('case,x\na,"1,250"\n', "could be 1250 or 1.25"),
        ("case;x\na;1.250\n", "could be 1.25 or 1250"),
        ("case;x;y\na;1.251;0.5\nb;830;1.5\n", "could be 1.251 or 1251"),
        ("case,x,y\na,1.250,0.5\nb,830,1.5\n", "could be 1.25 or 1250"),
        ("case\tx\na\t1.251\nb\t830\n", "could be 1.251 or 1251"),
        ("case;x;y\n" + "a;830;0.5\n" * 70 + "b;1.251;1.5\n", "could be 1.251 or 1251"),
        ("case;x;y\na;1.250;0,5\n", "could be 1.25 or 1250"),
        (CLEAN.encode("utf-16-le"), "not text in UTF-8"),
        ("\n\n", "empty"),
        ("1,2,3\n4,5,6\n", "Add a header"),
        ("case,x,x\na,1,2\n", "2 columns are named 'x'"),
        ("case,x\na,1\nb,2\nc,3,5\n", "line 4 has more cells"),
        ("case,x\na,1\nc,3,5\n", "line 3 has more cells"),
        ("case,x,y\na,1.25,3\nb,12", "ends in the middle of line 3"),
        ('case,x\na,1\n"b,2\nc,3\n', "unclosed quote"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("ending", ["b,12\n", "b,12,", "b,12,5", "b,12,\nTotal,13"])
def test_a_last_row_with_gaps_is_not_taken_for_a_cut_one(read, ending):
    assert read("case,x,y\na,1,3\n" + ending)["x"].tolist() == [1, 12]


def test_tables_that_unpack_to_too_much_or_to_rubbish_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="damaged or incomplete"):
        read(gzip.compress(b"")[:10] + b"\xff" * 20, "t.csv.gz")
    write_table(read(CLEAN), tmp_path / "t.xlsx")
    monkeypatch.setattr(layout, "LARGEST_BYTES", 100)
    with pytest.raises(InputError, match="holds more than 100 bytes"):
        read(gzip.compress(b"case,x\n" + b"1" * 999), "t.csv.gz")
    with pytest.raises(InputError, match="holds more than 100 bytes"):
        read_table(tmp_path / "t.xlsx")


def test_unreadable_files_are_refused(read, tmp_path, monkeypatch):
    for name, message in (
        ("t.xls", "Save it as xlsx"),
        ("t.xlsx", "not a readable"),
        ("t.csv.gz", "could not be read"),
    ):
        with pytest.raises(InputError, match=message):
            read(CLEAN, name)
    with pytest.raises(InputError, match="not a readable"):
        read(gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz")
    with pytest.raises(InputError, match=r"'absent\.csv' could not be read"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(layout, "MOST_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 rows"):
        read(CLEAN)


def test_columns_are_found_in_any_spelling():
    frame = pd.DataFrame(columns=["Patient ID", "Status", "status"])
    assert [find_column(frame, name) for name in ("patient_id", "status", "age")] == ["Patient ID", "status", None]
    with pytest.raises(InputError, match="could both be"):
        find_column(frame, "STATUS")


@given(st.lists(st.floats(), min_size=2, max_size=12), st.sampled_from(["t.csv", "t.tsv", "t.csv.gz"]))
def test_floats_survive_to_the_last_bit(tmp_path_factory, values, name):
    frame = pd.DataFrame({"a": values, "case": "c", "b": values[::-1], "c": values})
    path = tmp_path_factory.mktemp("floats") / name
    write_table(frame, path)
    pd.testing.assert_frame_equal(read_table(path), frame, check_exact=True)
    other = pd.read_csv(path, sep="\t" if "tsv" in name else ",")
    pd.testing.assert_frame_equal(other, frame, check_exact=True)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_text_stays_text(tmp_path, name):
    words = [
        "=1+1",
        "+49",
        "-a",
        "@SUM(A1)",
        "'=quoted",
        "'plain",
        "a;=b",
        'say "hi", twice',
        "two\nlines",
        "007",
        "Total",
    ]
    frame = pd.DataFrame({"case": words, "=x": -1.5})
    write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), frame)
    if name == "t.xlsx":
        assert openpyxl.load_workbook(tmp_path / name).active["A2"].data_type == "s"
    else:
        assert table_text(frame).splitlines()[:2] == ["case,'=x", "'=1+1,-1.5"]


def test_a_very_wide_table_is_read_back(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 5000))).add_prefix("a_long_name_of_a_feature_")
    frame.insert(0, "warnings", ['one; two | "three"', "a, b", "c"])
    write_table(frame, tmp_path / "wide.csv")
    assert read_table(tmp_path / "wide.csv").equals(frame)


def test_real_tables_read_as_pandas_reads_them(data):
    for path in (data / "tables").glob("*.csv*"):
        expected = pd.read_csv(path).select_dtypes(float)
        pd.testing.assert_frame_equal(read_table(path)[expected.columns], expected, check_exact=True)


def test_rows_are_written_as_their_frame_is():
    rows = [
        {"case": "=1+1", "n": 3, "x": np.float64(0.1) + 0.2, "y": None, "z": 1e-7},
        {"case": 'a;"b', "n": -4, "x": np.nan, "y": "NaN", "z": np.inf},
    ]
    expected = 'case,n,x,y,z\n\'=1+1,3,0.30000000000000004,,1e-7\n"a;""b",-4,,NaN,Infinity\n'
    assert table_text(rows) == table_text(pd.DataFrame(rows)) == expected
