"""Each step of an analysis as a command of its own."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lungtexture.cli import arguments as the
from lungtexture.cli import outputs
from lungtexture.cli.terminal import warn
from lungtexture.errors import InputError

if TYPE_CHECKING:
    from lungtexture.image import Volume

MaskFile = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="A .seg.nrrd; one mask may also be NRRD, NIfTI or MHA.")
]


class DicomKind(StrEnum):
    seg = "seg"
    rtstruct = "rtstruct"


def segment(
    ct: the.Ct,
    output: MaskFile,
    line: the.Lines = None,
    method: the.Method = None,
    include: the.Include = None,
    exclude: the.Exclude = None,
    short_axis: the.ShortAxis = None,
    lung: the.Lung = None,
    lung_name: the.LungNames = None,
    series: the.Series = None,
) -> None:
    """Outline a lesion from its RECIST line, and print its size."""
    from lungtexture import analysis, io, segmentation
    from lungtexture.cli import inputs

    outputs.check_image(output, ct, lung)
    settings = inputs.settings_from(None, None, method)
    scan = io.read_ct(ct, series=series)
    targets = inputs.corrected(inputs.targets_from(scan, line), include, exclude, short_axis, scan)
    lung_mask = inputs.lung_from(lung, lung_name, scan)
    lesions = analysis.outline_all(scan, targets, settings, lung_mask)
    _write({lesion.name: ("whole", lesion.mask) for lesion in lesions}, output)
    warn([*scan.info.notes, *(f"{lesion.name}: {text}" for lesion in lesions for text in lesion.warnings)])
    for lesion in lesions:
        size = segmentation.measure(scan, lesion.mask)
        typer.echo(
            f"{lesion.name}: {size.long_axis_mm:.1f} x {size.short_axis_mm:.1f} mm, "
            f"{size.volume_mm3 / 1000:.3f} mL, {size.solid_share:.0%} solid"
        )


def lung(ct: the.Ct, output: MaskFile, series: the.Series = None) -> None:
    """Outline the whole lung, and in a .seg.nrrd its aerated parenchyma too."""
    from lungtexture import io
    from lungtexture.lung import find_lung

    outputs.check_image(output, ct)
    scan = io.read_ct(ct, series=series)
    found = find_lung(scan)
    parenchyma = {"parenchyma": ("parenchyma", found.parenchyma)} if outputs.holds_segments(output) else {}
    _write({"lung": ("lung", found.whole), **parenchyma}, output)
    warn([*scan.info.notes, *found.warnings])


def rinds(
    ct: the.Ct,
    mask: the.Mask,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .seg.nrrd file.")],
    name: the.Names = None,
    inner_mm: Annotated[float, typer.Option(help="The inner rind's depth.")] = 6.0,
    outer_mm: Annotated[float, typer.Option(help="The outer rind's thickness.")] = 6.0,
    band: Annotated[
        list[str] | None, typer.Option(metavar="FROM,TO", help="A further band, in mm; negative is inward. Repeat it.")
    ] = None,
    region: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Build these, not the five rind regions: e.g. outer, periconsolidative."),
    ] = None,
    clip_to_lung: Annotated[bool, typer.Option(help="Keep outer shells within the lung.")] = True,
    slicewise: Annotated[bool, typer.Option("--slicewise", help="Measure within each axial slice.")] = False,
    lung: the.Lung = None,
    lung_name: the.LungNames = None,
    series: the.Series = None,
) -> None:
    """Build shells around a mask, and print their volumes."""
    from lungtexture import io, shells
    from lungtexture.cli import inputs

    outputs.check_image(output, ct, mask, lung)
    settings = shells.ShellSettings.parse(
        {
            "regions": region or shells.RIND_REGIONS,
            "inner_mm": inner_mm,
            "outer_mm": outer_mm,
            "bands_mm": [words.split(",") for words in band or ()],
            "clip_to_lung": clip_to_lung,
            "slicewise": slicewise,
        }
    )
    scan = io.read_ct(ct, series=series)
    lung_mask = inputs.lung_from(lung, lung_name, scan)
    lesions = {label: io.read_mask(mask, scan, label) for label in name or (None,)}
    segments, lines = {}, []
    for label, lesion in lesions.items():
        others = [other for other in lesions.values() if other is not lesion]
        built = shells.build_shells(scan, lesion, settings, lung=lung_mask, others=others)
        warn([*lesion.info.notes, *built.warnings])
        for kind, shell in built.items():
            title = f"{label} {kind}" if others else kind
            segments[title] = kind, shell
            lines.append(f"{title}: {shell.volume_mm3() / 1000:.3f} mL, {built.share_lost[kind]:.0%} lost to clipping")
    if not segments:
        raise InputError("None of the regions exists, so nothing is written. Choose others with --region.")
    _write(segments, output)
    warn(scan.info.notes)
    typer.echo("\n".join(lines))


def features(
    ct: the.Ct,
    mask: the.Mask,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv or .xlsx. Default: print CSV.")
    ] = None,
    name: the.Names = None,
    preset: the.Preset = None,
    settings: the.SettingsFile = None,
    series: the.Series = None,
) -> None:
    """Measure the features of a mask, as it is. `analyze --mask` measures its shells too."""
    from lungtexture import analysis, io
    from lungtexture.cli import inputs
    from lungtexture.io.atomic import write_json
    from lungtexture.io.tables import table_text, write_table

    if output is not None:
        outputs.check_table(output)
    chosen = inputs.settings_from(preset, settings).changed({"shells": {"regions": ["whole"], "bands_mm": []}})
    scan = io.read_ct(ct, series=series)
    result = analysis.analyze(
        scan, inputs.targets_from(scan, None, mask, name), chosen, case=inputs.case_name(scan, ct)
    )
    warn(result.all_warnings())
    if output is None:
        typer.echo(table_text(result.table()), nl=False)
    else:
        write_table(result.table(), output)
        write_json(outputs.settings_beside(output), chosen.model_dump(mode="json"))


def export(
    ct: Annotated[Path, typer.Argument(metavar="CT", help="The DICOM series that the mask was made on.")],
    mask: the.Mask,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A new DICOM file.")],
    kind: Annotated[DicomKind, typer.Option("--as", help="SEG for PACS, RTSTRUCT for planning.")] = DicomKind.seg,
    name: the.Names = None,
    series: the.Series = None,
) -> None:
    """Write a segmentation as a DICOM object, marked as unapproved research output."""
    from lungtexture import io

    scan = io.read_ct(ct, series=series)
    segments = {label: io.read_mask(mask, scan, label) for label in name} if name else io.read_masks(mask, scan)
    (io.write_dicom_seg if kind is DicomKind.seg else io.write_rtstruct)(segments, scan, output)
    warn(dict.fromkeys(note for segment in segments.values() for note in segment.info.notes))


def _write(segments: dict[str, tuple[str, Volume]], path: Path) -> None:
    """Write masks, each given with the kind of region that decides its colour."""
    from lungtexture import io
    from lungtexture.palette import colour_of

    masks = {name: mask for name, (_, mask) in segments.items()}
    if outputs.holds_segments(path):
        io.write_segmentation(masks, path, colours={name: colour_of(kind) for name, (kind, _) in segments.items()})
    elif len(masks) == 1:
        io.write(next(iter(masks.values())), path)
    else:
        raise InputError(f"'{path.name}' can hold one mask, and there are {len(masks)}. End its name with .seg.nrrd.")
