import pytest

from Testing.host.fixtures import app, installed, need, scene  # noqa: F401

need("slicer", "needs the slicer-core wheel")
need("PySide6.QtWidgets", "needs PySide6 and Qt's system libraries")


@pytest.fixture
def ct(app, tmp_path):  # noqa: F811
    """The synthetic chest, loaded and on screen."""
    from Testing.host import doing

    return doing.load(doing.chest().ct, tmp_path)


@pytest.fixture
def outliner(app, ct):  # noqa: F811
    """SemiAutoSeg's window, once the chest's lesion has been drawn."""
    from Testing.host import doing

    window = app.select("SemiAutoSeg")
    app.click(window.ui.draw)
    doing.click_in_view(doing.chest().line.points, ct)
    app.settle()
    return window
