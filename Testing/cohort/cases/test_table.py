import pytest

from lungtexture.cohort import read_cases
from lungtexture.cohort.cases.row import Case, LesionSource
from lungtexture.errors import InputError
from lungtexture.image import RecistLine

BOTH = "case,ct,mask,x1,y1,z1,x2,y2,z2\n007,a/ct.nrrd,a/mask.nrrd,1.5,2,3,21.5,2,3\n"
LINE = RecistLine((1.5, 2, 3), (21.5, 2, 3))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "cases.csv").write_text(content, encoding="utf-8")
        return read_cases(tmp_path / "cases.csv", **options)

    return read


def test_the_mask_wins_unless_the_line_is_asked_for(read, tmp_path):
    assert list(read(BOTH)) == [Case("007", tmp_path / "a/ct.nrrd", LesionSource(mask=tmp_path / "a/mask.nrrd"))]
    assert read(BOTH, use_lines=True)[0].outline == LesionSource(line=LINE)


def test_a_table_from_a_german_windows_spreadsheet_is_the_same(read):
    saved = "\ufeffStudie\r\n\r\nCase ID;CT;Mask;X1;Y1;Z1;X 2;Y 2;Z 2\r\n"
    saved += '007;a\\ct.nrrd;"""a\\mask.nrrd""";1,5;2;3;21,5;2;3\r\n'
    for use_lines in (False, True):
        assert read(saved, use_lines=use_lines).rows == read(BOTH, use_lines=use_lines).rows


def test_lines_as_files_or_text_and_masks_with_aliases(read, tmp_path):
    file, text, mask = read(
        "case,ct,line,mask,segment,lung,lung segment,series,months\na,s,a.mrk.json,,,,,,\n"
        'b,s,"1.5,2,3,21.5,2,3",,,,,,\n'
        "c,s,,rs.dcm,GTV-1 | gtv,rs.dcm,Left|Right,03,4.5\n"
    )
    assert (file.outline, text.outline) == (LesionSource(line=tmp_path / "a.mrk.json"), LesionSource(line=LINE))
    assert (mask.outline.names, mask.lung_names) == (("GTV-1", "gtv"), ("Left", "Right"))
    assert (mask.series, mask.months) == ("03", 4.5)


def test_lesions_and_readers_of_one_case_keep_their_identity(read):
    cases = read("case,ct,mask,segment,reader\na,s,m,T1,x\na,s,m,T2,x\na,s,n,T1,y\nA,s,m,T1,y\n")
    assert [case.label for case in cases] == ["a, T1, x", "a, T2, x", "a, T1, y", "A, T1, y"]
    assert len({case.key.lower() for case in cases}) == 4


def test_other_columns_ride_along_but_paths_and_names_do_not(read):
    cases = read("case,patient,ct,mask,Site,Lung,months,Patient Name,date of birth\na,p,s,m,01,Left,3,Doe,1950-01-01\n")
    assert cases.carried.to_dict("records") == [{"Site": "01", "Lung": "Left", "months": 3}]
    assert "'Patient Name', 'date of birth'" in cases.notes[0]


def with_column(read, header, cells, **options):
    rows = "".join(f'c{n},s{n},m,"{cell}"\n' for n, cell in enumerate(cells.split("|")))
    return read(f"case,ct,mask,{header}\n{rows}", **options)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Nom", "Dupont|Dupont|Martin|Martin"),
        ("患者", "王伟|李娜"),
        ("Datum", "12.03.1950|1.4.1961"),
        ("months", "3|12.03.1950"),
        ("x", "19500312|19611101|99999999"),
        ("x", "12031950|1111961|0"),
        ("x", "3251950|11301961"),
        ("x", "120350|11161"),
        ("x", "18334|22586|"),
        ("x", "195003|196111"),
        ("x", "-625104000|-257731200"),
        ("rok urodzenia", "1950|1961"),
        ("CPR", "1203501234|2511614321"),
        ("Geb.Jahr", "1950|1961"),
        ("birth_day", "12|1"),
        ("MRN", "17|18"),
        ("recurrence", "2021-03-04|no"),
        ("visit", "March 2021|May 2021"),
        ("label", "Doe/mask.nii.gz|Roe/mask.nii.gz"),
        ("outcome", "Mrs Doe was seen again and is doing well at home|dead"),
    ],
)
def test_what_could_be_a_name_or_a_date_rides_along_only_when_named(read, header, cells):
    cases = with_column(read, header, cells)
    assert cases.carried.empty and repr(header) in cases.notes[0] and header in cases.columns
    kept = with_column(read, header, cells, keep=[header.lower()])
    assert (list(kept.carried), kept.notes) == ([header], ())


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Alter", "61|72"),
        ("Tage", "730|2165|95"),
        ("cGy", "4800|6000"),
        ("platelets", "250000|187000|412000"),
        ("volume", "12000.5|18334"),
        ("volume", "950|18334|2400|61000"),
        ("Rezidiv", "ja|Nein|"),
        ("local failure", "Yes|no|unknown"),
        ("Overall.Stage", "IIIa|I"),
        ("Ergebnis", "10|-999"),
    ],
)
def test_numbers_outcomes_and_known_categories_ride_along(read, header, cells):
    cases = with_column(read, header, cells)
    assert (list(cases.carried), cases.notes) == ([header], ())


def test_only_a_column_that_exists_can_be_kept(read):
    with pytest.raises(InputError, match=r"no column 'cite' to keep\. The choices are: site"):
        with_column(read, "site", "a", keep="cite")


def test_a_table_written_for_pyradiomics(read, tmp_path):
    cases = read("Image,Mask,Label\na.nii,m.nii,1\na.nii,m.nii,2\nb.nii,n.nii,255\n")
    assert [(case.label, case.ct.name, case.outline.names) for case in cases] == [
        ("case-001", "a.nii", ("1",)),
        ("case-001, lesion-2", "a.nii", ("2",)),
        ("case-002", "b.nii", ("255",)),
    ]
    outcomes = read("ID,Image,Mask,Label\n7,a.nii,m.nii,1\n8,b.nii,n.nii,0\n")
    assert [(case.label, case.outline.names) for case in outcomes] == [("7", ()), ("8", ())]
    assert outcomes.carried["Label"].tolist() == [1, 0]
    assert read("IMAGE,MASK,LABEL\na,m,2\n")[0].outline.names == ("2",)
    assert read("case,image,mask,label\nc,a,m,2\n")[0].outline.names == ()
    with pytest.raises(InputError, match="lines 2 and 3 are both"):
        read("Image,Mask\na,m\na,m\n")
    with pytest.raises(InputError, match="'Label_channel' can't be used"):
        read("Image,Mask,Label,Label_channel\na,m,1,1\n")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("b,p,,1.5,2,3,9,2,3,", "'ct' is empty"),
        ("b,,s,1.5,2,3,9,2,3,", "'patient' is empty"),
        ("b,p,s,1 to 2 mm,2,3,9,2,3,", "'x1' is '1 … 2 mm'"),
        ("b,p,s,Doe 12.03.1950,2,3,9,2,3,", "'x1' is '… …'"),
        ("b,p,s,1.5,2,3,9,2,,", "'z2' is empty"),
        ("b,p,s,1.5,2,3,1.5,2,3,", "0.0 mm long"),
        ("b,p,s,,,,,,,", "neither a mask nor a line"),
        ("b,p,s,1.5,2,3,9,2,3,f.json", "both 'line' and"),
    ],
)
def test_a_bad_row_is_only_its_own_problem(read, row, problem):
    good, bad = read(f"case,patient,ct,x1,y1,z1,x2,y2,z2,line\na,p,s,1.5,2,3,21.5,2,3,\n\n{row}\n")
    assert (good.problem, good.outline.line) == (None, LINE)
    assert bad.obstacle().startswith("Line 4 of the table") and problem in bad.obstacle()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,ct,mask\na,s,m\n", "no column 'case'. Its columns are: name, ct, mask"),
        ("case,ct\na,s\n", "no column 'mask', 'line' or"),
        ("case,ct,x1,y1,z1,x2,y2\na,s,1,2,3,4,5\n", "no column 'z2'"),
        ("case,ct,mask\n", "0 rows"),
        ("case,ct,mask\na,s,m\n,s,m\n", "line 3 has no 'case'"),
        ("case,ct,mask\na,s,m\na,s,n\n", "lines 2 and 3 are both the case 'a'"),
        ("case,lesion,ct,mask\na,1,s,m\na,2,t,n\n", "different scans"),
    ],
)
def test_a_fault_of_the_whole_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_selected_rows_keep_their_columns(read):
    cases = read("case,ct,mask,age\na,s,m,50\nb,t,n,60\n")
    chosen = cases.select(cases.carried["age"] > 55)
    assert (chosen.rows, chosen.left_out, chosen.carried["age"].tolist()) == ((cases[1],), (cases[0],), [60])
    with pytest.raises(InputError, match="No row"):
        cases.select([False, False])
