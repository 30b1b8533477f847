"""DICOM: CT series, structure sets, segmentations and measurement reports."""
