"""From a RECIST line to a segment, without a window."""

from __future__ import annotations

from typing import Any

from lungtexture.bridge import cutting, nodes, scans
from lungtexture.bridge.engine import interactive
from lungtexture.bridge.lesions import DEFAULT_METHOD, MARKS, LesionRecord, Role, read_drawing
from lungtexture.bridge.logic import Logic
from lungtexture.bridge.nodes import Node
from lungtexture.bridge.segments import choose_one
from lungtexture.bridge.steps import Steps, blocking
from lungtexture.bridge.targets import read_mask
from lungtexture.worker import lesions as tasks
from lungtexture.worker.lesions import LesionSize


class SemiAutoSegLogic(Logic):
    """In Slicer's Python console::

    from SemiAutoSeg import SemiAutoSegLogic
    logic = SemiAutoSegLogic()
    ct, line = logic.load_demo()
    lesion = logic.segment(ct, line)
    lesion.segment.node, lesion.segment.id, lesion.measures, lesion.warnings
    """

    def lesions(self, ct: Node) -> list[LesionRecord]:
        return LesionRecord.of(ct)

    @blocking
    def segment(
        self,
        ct: Node,
        line: Node,
        method: str = DEFAULT_METHOD,
        *,
        include: Node = None,
        exclude: Node = None,
        short_axis: Node = None,
        overwrite: bool = False,
    ) -> Steps[LesionRecord]:
        """Outline the lesion across which `line` is drawn, by "graphcut" or by the published "onecut".

        `include` and `exclude` are point lists, and `short_axis` is a second line. A line that has a lesion on this
        CT already updates it; if that was edited by hand, this is refused unless `overwrite`.
        """
        marks: dict[Role, Node] = {"line": line, "include": include, "exclude": exclude, "short_axis": short_axis}
        _require_marks(ct, marks)
        drawing = read_drawing(ct, marks, method)
        scan, cut = yield from cutting.cut(ct, drawing)
        _require_marks(ct, marks)
        lesion = next((each for each in LesionRecord.of(ct) if each.line is line), None) or LesionRecord.begin(ct, line)
        cutting.require_replaceable(lesion, overwrite)
        for role, node in marks.items():
            lesion.link(role, node)
        lesion.set(method=method)
        lesion.store_cut(drawing, scan, cut)
        return lesion

    @blocking
    def update(self, lesion: LesionRecord, *, overwrite: bool = False) -> Steps[None]:
        """Outline a lesion again, from its line and points as they are now."""
        yield from cutting.update(lesion, overwrite)

    @blocking
    def measure(self, ct: Node, segment: Any) -> Steps[LesionSize]:
        """The axial diameters, volume and solid share of a lesion, or of a pair of a segmentation and a name."""
        chosen = choose_one(segment)
        mask, seen = read_mask(ct, chosen), [chosen.fingerprint(ct), nodes.fingerprint(ct)]
        crop = yield from scans.crop_for(ct, "Measuring", tasks.mask_box, {chosen.name: mask})
        measures = yield from interactive.call("Measuring", tasks.measure, crop, mask)
        if (lesion := LesionRecord.owning(chosen)) and lesion.ct is ct:
            lesion.set(measures=measures, measured=seen)
        return measures

    @blocking
    def compare(self, ct: Node, segment: Any, reference: Any) -> Steps[dict[str, float]]:
        """Dice, F1, precision, recall, boundary distances and the volume difference of two segments."""
        grid = nodes.read_ct(ct).grid
        masks = [(each.name, read_mask(ct, each)) for each in map(choose_one, (segment, reference))]
        return (yield from interactive.call("Comparing", tasks.compare, grid, masks))


def _require_marks(ct: Node, marks: dict[Role, Node]) -> None:
    nodes.read_ct(ct)
    for role, node in marks.items():
        if node is not None or role == "line":
            nodes.require(node, MARKS[role][0], role.replace("_", " "))
