"""One image of a series: a classic file, or one frame of an enhanced multi-frame file."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from lungtexture.image import ScanInfo
from lungtexture.io.dicom.headers import Header, frame_attributes, items, text, value
from lungtexture.io.dicom.kinds import has_contrast


@dataclass(frozen=True)
class Plane:
    """Where an image's pixels lie. `orientation` is the direction along a row, then that down a column."""

    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    """Between columns, then between rows: the reverse of DICOM's Pixel Spacing."""

    @classmethod
    def of(cls, attributes: Dataset) -> Plane | None:
        parts = [value(attributes, key) for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")]
        if [isinstance(part, tuple) and len(part) for part in parts] != [3, 6, 2]:
            return None
        position, orientation, spacing = (tuple(map(float, part)) for part in parts)
        return cls(position, orientation, spacing[::-1])

    @property
    def axes(self) -> np.ndarray:
        """Unit columns along a row, down a column, and normal to the image."""
        along, down = np.reshape(self.orientation, (2, 3))
        axes = np.column_stack([along, down, np.cross(along, down)])
        lengths = np.linalg.norm(axes, axis=0)
        if not lengths.all():
            raise ValueError("the image has no orientation")
        return axes / lengths

    def is_like(self, other: Plane) -> bool:
        """Whether the two differ only in position, and by rounding."""
        pairs = zip(self.orientation + self.spacing, other.orientation + other.spacing, strict=True)
        return all(abs(mine - theirs) < 5e-4 for mine, theirs in pairs)

    def to_patient(self, columns_rows: np.ndarray) -> np.ndarray:
        return self.position + (columns_rows * self.spacing) @ self.axes[:, :2].T


@dataclass(frozen=True, eq=False)
class Frame:
    header: Header
    index: int
    attributes: Dataset
    plane: Plane

    def __getitem__(self, keyword: str) -> Any:
        """The frame's own value or, failing that, its file's."""
        own = value(self.attributes, keyword)
        return own if own is not None or self.attributes is self.header.dataset else self.header[keyword]

    def text(self, keyword: str) -> str | None:
        own = text(self.attributes, keyword)
        return own if own or self.attributes is self.header.dataset else text(self.header.dataset, keyword)

    @property
    def rescale(self) -> tuple[float, float]:
        return float(self["RescaleSlope"] or 1), float(self["RescaleIntercept"] or 0)

    def info(self) -> ScanInfo:
        coded = [
            text(agent, "CodeMeaning") or "coded" for agent in items(self.header.dataset, "ContrastBolusAgentSequence")
        ]
        return replace(
            file_info(self.header),
            kernel=self.text("ConvolutionKernel"),
            slice_thickness_mm=_number(self["SliceThickness"]),
            kvp=_number(self["KVP"]),
            contrast=has_contrast([*coded, self.text("ContrastBolusAgent") or ""]),
        )


def frames_of(header: Header) -> list[Frame]:
    """The frames that have a place in the patient."""
    is_enhanced = header["NumberOfFrames"] and "PerFrameFunctionalGroupsSequence" in header.dataset
    attributes = frame_attributes(header.dataset) if is_enhanced else [header.dataset]
    if len(attributes) != (header["NumberOfFrames"] or 1):
        return []
    return [Frame(header, index, own, plane) for index, own in enumerate(attributes) if (plane := Plane.of(own))]


def file_info(header: Header) -> ScanInfo:
    dataset = header.dataset
    dates = (_date(text(dataset, key)) for key in ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "StudyDate"))
    return ScanInfo(
        patient_id=_patient_id(header),
        scan_date=next(filter(None, dates), None),
        series_number=text(dataset, "SeriesNumber"),
        series_description=header.unnamed(text(dataset, "SeriesDescription")),
        manufacturer=text(dataset, "Manufacturer"),
        scanner_model=text(dataset, "ManufacturerModelName"),
        series_uid=header.series_uid,
        frame_of_reference_uid=text(dataset, "FrameOfReferenceUID"),
    )


def _patient_id(header: Header) -> str | None:
    """An ID that holds the name or birth date gets a stand-in, which still tells patients apart."""
    written = text(header.dataset, "PatientID")
    if not written or header.unnamed(written) == written:
        return written
    return f"id-{hashlib.sha256(written.encode()).hexdigest()[:10]}"


def _date(written: str | None) -> str | None:
    try:
        return date.fromisoformat((written or "")[:8]).isoformat()
    except ValueError:
        return None


def _number(content: Any) -> float | None:
    return float(content) if isinstance(content, int | float) else None
