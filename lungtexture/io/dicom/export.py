"""Masks as new DICOM objects, for PACS and planning systems. They keep the patient's identity, and are unapproved."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import DA, TM

from lungtexture import __version__
from lungtexture.errors import InputError
from lungtexture.image import Box, Volume
from lungtexture.image.grid import enclosing
from lungtexture.io.atomic import PathLike, replacing
from lungtexture.io.dicom.frames import Frame
from lungtexture.io.dicom.geometry import lay_out
from lungtexture.io.dicom.headers import text, without_warnings
from lungtexture.io.dicom.polygons import trace
from lungtexture.io.dicom.series import source_stack
from lungtexture.io.dicom.stacks import Stack
from lungtexture.io.files import shown
from lungtexture.io.placement import on_one_grid
from lungtexture.palette import Colour, colour_of

_PRODUCT = "LungTexture"
_DESCRIPTION = "LungTexture: research use only, unapproved"
_SERIES_NUMBER = 9000
_LONGEST_NAME = 64
_LONGEST_TEXT = {"SH": 16, "CS": 16, "PN": 194}
_UTF8 = "ISO_IR 192"
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_REQUIRED_IDENTITY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyID", "StudyDate",
    "StudyTime", "AccessionNumber", "ReferringPhysicianName", "FrameOfReferenceUID", "PositionReferenceIndicator",
)  # fmt: skip
_REFERRED_TO = ("FrameOfReferenceUID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_OF_THE_IMAGE = (
    "Rows", "Columns", "NumberOfFrames", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence",
)  # fmt: skip
_OPTIONAL_IDENTITY = ("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", "DeidentificationMethod")


def write_dicom_seg(
    segments: Mapping[str, Volume], ct: Volume, path: PathLike, *, colours: Mapping[str, Colour] | None = None
) -> None:
    """Write masks, which may overlap, as a binary DICOM segmentation of the series that `ct` was read from."""
    import highdicom

    with _export(segments, ct, path) as (stack, masks):
        grid = next(iter(masks.values())).grid
        slices = enclosing([own for mask in masks.values() if (own := mask.bounding_box())])[0]
        box: Box = (slices, *grid.box[1:])
        pixels = np.zeros((*grid.crop(box).shape, len(masks)), np.uint8)
        for place, mask in enumerate(masks.values()):
            pixels[..., place] = mask.crop(box).array
        frames = [at[0] for at in stack.slices[slices]]
        sources = [_source(frame, grid.spacing[2]) for frame in {one.header: one for one in frames}.values()]
        plane = stack.first.plane
        dataset = highdicom.seg.Segmentation(
            source_images=sources,
            pixel_array=pixels,
            segmentation_type="BINARY",
            segment_descriptions=list(_segment_descriptions(list(masks), colours)),
            series_instance_uid=uid.generate_uid(None),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=uid.generate_uid(None),
            instance_number=1,
            manufacturer=_PRODUCT,
            manufacturer_model_name=_PRODUCT,
            software_versions=__version__,
            device_serial_number="0",
            content_label="RESEARCH",
            content_description=_DESCRIPTION,
            series_description=_DESCRIPTION,
            specific_character_set=_UTF8,
            pixel_measures=highdicom.PixelMeasuresSequence(plane.spacing[::-1], grid.spacing[2], grid.spacing[2]),
            plane_orientation=highdicom.PlaneOrientationSequence("PATIENT", plane.orientation),
            plane_positions=[highdicom.PlanePositionSequence("PATIENT", frame.plane.position) for frame in frames],
        )
        dataset.ContentQualification = "RESEARCH"
        _save(dataset, path)


def _segment_descriptions(names: list[str], colours: Mapping[str, Colour] | None) -> Iterator[Any]:
    import highdicom
    from pydicom.sr.coding import Code

    tissue = Code("85756007", "SCT", "Tissue")
    family = Code("123110", "DCM", "Artificial Intelligence")
    for number, name, colour in _numbered(names, colours):
        yield highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=name,
            segmented_property_category=tissue,
            segmented_property_type=tissue,
            algorithm_type="SEMIAUTOMATIC",
            algorithm_identification=highdicom.AlgorithmIdentificationSequence(_PRODUCT, family, __version__),
            display_color=highdicom.color.CIELabColor.from_rgb(*colour),
        )


def write_rtstruct(
    segments: Mapping[str, Volume], ct: Volume, path: PathLike, *, colours: Mapping[str, Colour] | None = None
) -> None:
    """Write masks as an RT structure set on the series that `ct` was read from. Reading it gives the same voxels."""
    with _export(segments, ct, path) as (stack, masks):
        source = _source(stack.first, 0)
        dataset = _structure_set(source, stack)
        for number, name, colour in _numbered(masks, colours):
            dataset.StructureSetROISequence.append(
                _item(
                    ROINumber=number,
                    ROIName=name,
                    ROIDescription=_DESCRIPTION,
                    ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                    ROIGenerationAlgorithm="SEMIAUTOMATIC",
                )
            )
            drawn = _item(ReferencedROINumber=number, ROIDisplayColor=colour)
            if masks[name].count():
                drawn.ContourSequence = list(_contours(masks[name], stack))
            dataset.ROIContourSequence.append(drawn)
            dataset.RTROIObservationsSequence.append(
                _item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="", ROIInterpreter="")
            )
        _save(dataset, path)


def _structure_set(source: Dataset, stack: Stack) -> Dataset:
    """A structure set without structures."""
    now = datetime.now()
    images = [_image_reference(at[0]) for at in stack.slices]
    series = _item(SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    dataset = _item(
        **{key: source[key].value for key in _REQUIRED_IDENTITY + _OPTIONAL_IDENTITY if key in source},
        SpecificCharacterSet=_UTF8,
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(None),
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=_SERIES_NUMBER,
        SeriesDescription=_DESCRIPTION,
        InstanceNumber=1,
        OperatorsName="",
        Manufacturer=_PRODUCT,
        SoftwareVersions=__version__,
        StructureSetLabel="RESEARCH",
        StructureSetName=_DESCRIPTION,
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian  # explicit VR limits a contour to 64 kB
    return dataset


def _contours(mask: Volume, stack: Stack) -> Iterator[Dataset]:
    box = mask.bounding_box() or mask.grid.box
    for (frame, *_), pixels in zip(stack.slices[box[0]], mask.crop(box).array, strict=True):
        for polygon in trace(pixels):
            points = frame.plane.to_patient(polygon[:, ::-1] + (box[2].start, box[1].start))
            contour = _item(
                ContourImageSequence=[_image_reference(frame)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            numbers = "\\".join(f"{number:.4f}" for number in points.ravel().tolist()).encode()
            # Implicit VR stores no type, so ready bytes spare pydicom an object for each number.
            contour.add(DataElement("ContourData", "OB", numbers + b" " * (len(numbers) % 2)))
            yield contour


def _image_reference(frame: Frame) -> Dataset:
    reference = _item(ReferencedSOPClassUID=frame["SOPClassUID"], ReferencedSOPInstanceUID=frame["SOPInstanceUID"])
    if (frame["NumberOfFrames"] or 1) > 1:
        reference.ReferencedFrameNumber = frame.index + 1
    return reference


@contextmanager
def _export(segments: Mapping[str, Volume], ct: Volume, path: PathLike) -> Iterator[tuple[Stack, dict[str, Volume]]]:
    """The source series and the masks on its grid."""
    if Path(path).exists():
        raise InputError(f"{shown(Path(path))} exists, and DICOM files are never replaced. Choose a new name.")
    for name in segments:
        if not 0 < len(name.encode()) <= _LONGEST_NAME or "\\" in name or not name.isprintable():
            raise InputError(
                f"DICOM can't store the name {name!r}. Use 1 to {_LONGEST_NAME} letters, and no backslash."
            )
    stack = source_stack(ct, "Writing DICOM")
    layout = lay_out(stack)
    if layout.notes:
        raise InputError("The scan was regridded, so its masks do not lie on its DICOM slices. Write a .seg.nrrd.")
    if not all(stack.first[key] for key in _REFERRED_TO):
        raise InputError(
            "The series lacks its frame of reference or another UID, so nothing can refer to it. Write a .seg.nrrd."
        )
    masks = on_one_grid(segments, layout.grid)
    if not any(mask.count() for mask in masks.values()):
        raise InputError("Every mask is empty, so there is nothing to write.")
    try:
        with without_warnings():
            yield stack, masks
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, KeyError):  # whose text may quote the header
        raise InputError(
            "The series' header breaks the standard, so no DICOM can refer to it. Write a .seg.nrrd."
        ) from None


def _source(frame: Frame, thickness_mm: float) -> Dataset:
    """What a new object takes from an image's header, in valid form. What is odd there, or was removed, is blank."""
    dataset, plane = frame.header.dataset, frame.plane
    source = _item(**{key: dataset[key].value for key in _REFERRED_TO + _OF_THE_IMAGE if key in dataset})
    for keyword in (*_REQUIRED_IDENTITY, *_OPTIONAL_IDENTITY):
        if keyword not in source and ((written := _valid(dataset, keyword)) or keyword in _REQUIRED_IDENTITY):
            setattr(source, keyword, written)
    source.SpecificCharacterSet, source.Modality = _UTF8, "CT"
    source.LossyImageCompression = "01" if frame["LossyImageCompression"] == "01" else "00"
    if "PerFrameFunctionalGroupsSequence" not in source:
        source.ImagePositionPatient, source.ImageOrientationPatient = list(plane.position), list(plane.orientation)
        source.PixelSpacing, source.SliceThickness = list(plane.spacing[::-1]), thickness_mm
    return source


def _valid(dataset: Dataset, keyword: str) -> str:
    kind, written = dictionary_VR(keyword), text(dataset, keyword) or ""
    if keyword == "PatientSex":
        return {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O"}.get(written.upper(), "")
    if kind in ("DA", "TM"):
        written = re.sub(r"[-./]" if kind == "DA" else ":", "", written)
        try:
            (DA if kind == "DA" else TM)(written)
        except ValueError:
            return ""
    return written[: _LONGEST_TEXT.get(kind, _LONGEST_NAME)]


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    item.update(elements)  # type: ignore[arg-type]
    return item


def _numbered(names: Iterable[str], colours: Mapping[str, Colour] | None) -> Iterator[tuple[int, str, list[int]]]:
    for number, name in enumerate(names, 1):
        yield number, name, [round(255 * part) for part in (colours or {}).get(name, colour_of(name))]


def _save(dataset: Dataset, path: PathLike) -> None:
    with replacing(path) as partial:
        dataset.save_as(partial, enforce_file_format=True)
