import logging
import re

import pytest

from lungtexture import io
from lungtexture.errors import InputError
from lungtexture.image import RecistLine
from lungtexture.io.privacy import discreet, without_identity
from Testing.io.dicom_files import ct_slices, save, save_series, structure_set
from Testing.phantoms import noise

SCAN = noise()
IDENTITY = re.compile(r"(?i)m(ü|u|ue)ller|zo[eë]|1941|410203|030241")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Thorax MULLER zoe", "Thorax"),
        ("GTV_Mueller", "GTV"),
        ("ZoeScar 2", "2"),
        ("Mu\u0308llers lung *03.02.1941", "lung"),
        ("1941-02-03 3 Feb 1941 2/3/41 410203-1234 chest", "1234 chest"),
        ("Lung_L 1.25 B60f zoetrope 20240517", "Lung_L 1.25 B60f zoetrope 20240517"),
    ],
)
def test_a_known_name_and_birth_date_go_in_any_spelling(text, left):
    assert without_identity(text, "Müller^Zoë", "19410203") == left


@pytest.mark.parametrize(("text", "name"), [("LUNG1-001", "LUNG1-001"), ("Lung_R", "Lung^Wei"), ("PHANTOM", "Phantom")])
def test_pseudonyms_and_anatomy_stay(text, name):
    assert without_identity(text, name, "") == text


@pytest.mark.parametrize(("text", "born"), [("SABR-0011", "19000101"), ("R01-100", "19000101"), ("4537", "19450307")])
def test_a_number_is_no_birth_date_with_its_zeros_dropped(text, born):
    assert without_identity(text, "Doe^Jane", born) == text


def test_a_refusal_of_a_header_says_which_file_it_is_about(tmp_path):
    for name in ("mask.nrrd", "Muller.nrrd"):
        (tmp_path / name).write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 1 1 1\nencoding: raw\n\n1")
    for read, name, subject in [
        (io.mask_names, "mask.nrrd", "'mask.nrrd'"),
        (io.read_ct, "Muller.nrrd", "The scan '….nrrd' (63 bytes)"),
        (lambda path: io.read_lung(path, SCAN), "Muller.nrrd", "The lung mask '….nrrd' (63 bytes)"),
    ]:
        with pytest.raises(InputError, match=f"^{re.escape(subject)} can't be used. .* where its voxels lie"):
            read(tmp_path / name)


def test_only_plain_words_of_an_unknown_text_are_shown():
    assert discreet("Li_Na_03.02.41_CT_lésion2.seg.nrrd") == "…_…_…_CT_lésion2.seg.nrrd"
    assert discreet("王 19410203 Gated 50.0%") == "… … Gated 50.0%"


def test_a_scans_facts_and_a_structures_name_hold_no_identity(tmp_path):
    infos = [
        io.read_ct(
            save_series(ct_slices(SCAN, PatientID=id_, SeriesDescription="Zoe Muller 3.2.41 Lung"), tmp_path / id_)
        ).info
        for id_ in ("MULLER_ZOE", "194102031234")
    ]
    assert not IDENTITY.search(repr(infos))
    assert infos[0].series_description == "Lung"
    assert infos[0].patient_id not in (None, infos[1].patient_id)
    assert [note.code for note in infos[0].notes] == ["id-replaced"]
    square = [SCAN.grid.to_patient([(2, 1.5, 1.5), (2, 1.5, 5.5), (2, 4.5, 5.5), (2, 4.5, 1.5)])]
    path = save(structure_set([("GTV Müller", square), ("Zoë", square)]), tmp_path / "rs.dcm")
    assert io.mask_names(path) == ["GTV", "2"]
    assert io.find_mask_name(path, "gtv müller") == "GTV"


def test_no_note_refusal_log_or_output_holds_a_name(tmp_path, caplog, capfd):
    slices = ct_slices(SCAN, PatientName="Anonymous", SeriesDescription="Zoe Muller 03021941")
    folder = save_series(slices, tmp_path / "Muller")
    (folder / "MULLER_ZOE.CT.1.dcm").write_text("cut off")
    said = [*io.read_ct(folder).info.notes]
    save_series(ct_slices(SCAN, series=4), folder)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"ISO_IR 100", b"Muller Zoe"))
    for ending in ("nrrd", "nii.gz", "mha"):
        io.write(SCAN, path := folder / f"Muller_Zoe_19410203.{ending}")
        path.write_bytes(path.read_bytes()[:-99])
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        for path in [folder, *folder.glob("M*")]:
            for read in (io.read_ct, io.mask_names, io.read_line):
                with pytest.raises(InputError) as refusal:
                    read(path)
                said.append(str(refusal.value))
    size = path.with_suffix(".nrrd").stat().st_size
    assert f"The mask '…_…_….nrrd' ({size:,} bytes) is damaged or incomplete. Copy or export it again." in said
    assert not IDENTITY.search(" ".join([*said, caplog.text, *capfd.readouterr()]))


def test_a_line_takes_no_persons_name_from_its_file(tmp_path):
    io.write_line(RecistLine((0, 0, 0), (3, 4, 0)), tmp_path / "Muller_Zoe.mrk.json")
    assert io.read_lines(tmp_path / "Muller_Zoe.mrk.json")[0].name == "line"
