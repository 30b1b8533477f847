"""Which scan a structure set, segmentation or report was made on."""

from __future__ import annotations

from pydicom.dataset import Dataset

from lungtexture.errors import InputError
from lungtexture.image import Volume
from lungtexture.io.dicom.headers import items, text
from lungtexture.notes import Note

_PATHS_TO_SERIES = (
    ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence"),
    ("ReferencedSeriesSequence",),
    ("StudiesContainingOtherReferencedInstancesSequence", "ReferencedSeriesSequence"),
    ("CurrentRequestedProcedureEvidenceSequence", "ReferencedSeriesSequence"),
    ("PertinentOtherEvidenceSequence", "ReferencedSeriesSequence"),
)


def referenced_series(dataset: Dataset) -> tuple[str, ...]:
    uids = (text(item, "SeriesInstanceUID") for path in _PATHS_TO_SERIES for item in items(dataset, *path))
    return tuple(dict.fromkeys(filter(None, uids)))


def check_same_scan(dataset: Dataset, frame_of_reference: str | None, ct: Volume) -> tuple[Note, ...]:
    """Refuse an object that was made on another scan. Where that can't be told, the result is a note."""
    series = referenced_series(dataset)
    own_frame, own_series = ct.info.frame_of_reference_uid, ct.info.series_uid
    if frame_of_reference and own_frame and frame_of_reference != own_frame:
        raise InputError(
            "The mask was drawn on another scan: its frame of reference is not this CT's. "
            "Give the series that it was drawn on."
        )
    if series and own_series and own_series not in series:
        raise InputError(
            "The mask was drawn on another series, such as another phase or reconstruction. "
            f"Give the series that it was drawn on: {series[0]}."
        )
    if (frame_of_reference and own_frame) or (series and own_series):
        return ()
    return (Note("scan-unknown", "The files do not record whether the mask was drawn on this scan. Check it."),)
