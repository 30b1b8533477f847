"""What SemiAutoSeg's window says."""

from __future__ import annotations

from slicer.i18n import tr as _

from lungtexture.bridge.lesions import Lesion
from lungtexture.bridge.nodes import Node


def hint(ct: Node, lesion: Lesion | None) -> str:
    """The next thing to do."""
    if not ct:
        return _("Load a chest CT, or try the synthetic demo case.")
    if lesion is None:
        return _("Scroll to the axial slice on which the lesion is longest, then press the button.")
    if lesion.is_undrawn:
        return _("Click on one edge of the lesion, then on the opposite edge.")
    if lesion.is_edited:
        return _("This outline was edited by hand, so the line and the points no longer change it.")
    return _("Check the outline on every slice. Drag an end of the line to adjust it.")


def row(lesion: Lesion) -> list[str]:
    name = _("{name} (edited)").format(name=lesion.name) if lesion.is_edited else lesion.name
    size = lesion.measures
    if not size:
        return [name, "", "", "", ""]
    return [
        name,
        _("{length:.1f} mm").format(length=size["long_axis_mm"]),
        _("{length:.1f} mm").format(length=size["short_axis_mm"]),
        _("{volume:.2f} mL").format(volume=size["volume_mm3"] / 1000),
        f"{size['solid_share']:.0%}",
    ]


def warnings(lesions: list[Lesion]) -> list[str]:
    return [f"{lesion.name}: {text}" if lesions[1:] else text for lesion in lesions for text in lesion.warnings]


def comparison(figures: dict[str, float]) -> str:
    return _(
        "Dice and F1 {dice:.3f}, precision {precision:.3f}, recall {recall:.3f}\n"
        "Boundary distance: mean {mean_boundary_mm:.2f} mm, 95% Hausdorff {hausdorff95_mm:.2f} mm\n"
        "Volume less the reference's: {difference:+.2f} mL"
    ).format(**figures, difference=figures["volume_difference_mm3"] / 1000)
