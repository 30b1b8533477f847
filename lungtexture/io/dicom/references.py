"""Which scan a structure set, segmentation or report was made on."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.dicom.headers import NO_SERIES_UID, items, text
from lungtexture.io.dicom.series import source_stack
from lungtexture.notes import Note

RT_SERIES = ("RTReferencedStudySequence", "RTReferencedSeriesSequence")
_PATHS_TO_SERIES = (
    ("ReferencedFrameOfReferenceSequence", *RT_SERIES),
    ("ReferencedSeriesSequence",),
    ("StudiesContainingOtherReferencedInstancesSequence", "ReferencedSeriesSequence"),
    ("CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence"),
    ("PertinentOtherEvidenceSequence", "ReferencedSeriesSequence"),
)


def referenced_series(dataset: Dataset) -> list[Dataset]:
    return [item for path in _PATHS_TO_SERIES for item in items(dataset, *path)]


def uids(references: Iterable[Dataset], keyword: str = "SeriesInstanceUID") -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (text(item, keyword) for item in references))))


def check_same_scan(
    frame_of_reference: str | None, series: Collection[str], images: Iterable[Dataset], ct: Volume
) -> tuple[Note, ...]:
    """Refuse an object that was made on another scan. Where that can't be told, the result is a note.

    The images that it names have the last word: writers make up other UIDs, and phases may share a series.
    """
    own_frame, own_series = ct.info.frame_of_reference_uid, ct.info.series_uid
    knows_frame = bool(frame_of_reference and own_frame)
    knows_series = bool(series and own_series and not own_series.startswith(NO_SERIES_UID))
    is_other_frame = knows_frame and frame_of_reference != own_frame
    is_other_series = knows_series and own_series not in series
    is_phase = "/" in (ct.info.series_number or "")
    if (is_other_frame or is_other_series or is_phase) and ct.info.source:
        named = uids(images, "ReferencedSOPInstanceUID")
        own = {frame["SOPInstanceUID"] for at in source_stack(ct, "Placing the mask").slices for frame in at}
        if own.intersection(named):
            return ()
        is_other_series |= bool(named)
    if is_other_frame:
        raise InputError(
            "The mask was drawn on another scan: its frame of reference is not this CT's. "
            "Give the series that it was drawn on."
        )
    if is_other_series:
        raise InputError(
            "The mask was drawn on another series, such as another phase or reconstruction. Give the series that it "
            f"was drawn on: {', '.join(series) or 'it is not named'}. "
            "If this CT is a copy of that, save it as NRRD and give that file."
        )
    if knows_frame or knows_series:
        return ()
    return (Note("scan-unknown", "The files do not record whether the mask was drawn on this scan. Check it."),)
