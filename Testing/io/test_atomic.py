import errno

import pytest

import lungtexture as lt
from lungtexture.io.atomic import replacing, write_text


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), lt.InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "résumé.txt"
    write_text(path, "old")
    with pytest.raises(raised), replacing(path) as partial:
        partial.write_text("half of the n")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_file_where_the_folder_should_be_is_refused(tmp_path):
    (tmp_path / "results").touch()
    with pytest.raises(lt.InputError, match="could not be written"):
        write_text(tmp_path / "results" / "report.html", "")
