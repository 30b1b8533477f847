import json
import pickle

from lungtexture.notes import Note, Severity, as_flag, ranked, worded


def test_a_note_is_its_text_and_keeps_its_code_on_the_way():
    note = Note("thin", "It is thin.", Severity.SERIOUS)
    assert note == "It is thin." and json.dumps(note) == '"It is thin."'
    for copy in (pickle.loads(pickle.dumps(note)), Note(*json.loads(json.dumps(note.fields()))), note.about("A")):
        assert (copy.code, copy.severity) == ("thin", Severity.SERIOUS)
    assert note.about("A") == "A: It is thin."


def test_notes_are_ranked_by_severity_and_then_by_order():
    notes = [Note("a", "a", Severity.INFO), Note("b", "b"), Note("c", "c", Severity.SERIOUS), Note("d", "d")]
    assert ranked(notes * 2) == ("c", "b", "d", "a")


def test_options_become_flags_and_other_quotes_stay():
    text = "Give `short_axis=` or `method=onecut`, as `lungtexture presets` prints."
    assert worded(text, as_flag) == "Give --short-axis or --method onecut, as `lungtexture presets` prints."
