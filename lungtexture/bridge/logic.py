"""What the three logic classes have in common."""

from __future__ import annotations

import os

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from lungtexture.bridge import engine, installer, nodes, scans, views
from lungtexture.bridge.lesions import LINE_CLASS
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.records import remove_with_records
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.image import Volume
from lungtexture.palette import LINE

FilePath = str | os.PathLike[str]


class Logic(ScriptedLoadableModuleLogic):
    """Methods take and return scene nodes, block until they are done, and raise `InputError` on bad input.

    A method that fails leaves the scene as it was.
    """

    def is_installed(self) -> bool:
        return installer.is_installed()

    @blocking
    def install(self, wheels: FilePath | None = None) -> Steps[None]:
        """Install the engine's packages into a private folder: from pip's index, or from a folder of wheels."""
        yield from engine.install(wheels)

    @blocking
    def load_ct(self, path: FilePath, series: str | None = None, name: str = "CT") -> Steps[Node]:
        """Read a CT as the command line does: a DICOM folder or zip, NRRD, NIfTI or MetaImage."""
        scan = yield from engine.interactive.call("scans.read", "Reading the CT", path=path, series=series)
        return add_ct(scan, name)

    @blocking
    def load_demo(self) -> Steps[tuple[Node, Node]]:
        """A synthetic chest, and the RECIST line of its lesion."""
        demo = yield from engine.interactive.call("demo.chest", "Making the synthetic chest")
        ct = add_ct(demo["ct"], "Synthetic chest")
        line = nodes.add_markups(LINE_CLASS, "Synthetic RECIST line", ct, LINE)
        nodes.write_points(line, demo["line"].points, ct)
        views.show_ct(ct)
        views.look_at(demo["line"].midpoint, ct)
        return ct, line

    def close_ct(self, ct: Node) -> None:
        """Remove a CT from the scene, with its lines, lesions, shells, tables and maps."""
        remove_with_records(ct)


def add_ct(scan: Volume, name: str) -> Node:
    """A node, in a lung window, for a CT that the engine has read."""
    ct = nodes.add_volume(scan, name)
    scans.remember(ct, scan.info)
    views.use_lung_window(ct)
    return ct
