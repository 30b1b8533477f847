"""Every file format. DICOM libraries are imported only when DICOM is met."""

from lungtexture.io.hounsfield import check_hounsfield
from lungtexture.io.images import read_image, write
from lungtexture.io.lines import read_line, read_lines
from lungtexture.io.markups import NamedLine, write_line
from lungtexture.io.masks import find_mask_name, mask_names, read_mask, read_masks
from lungtexture.io.scans import read_ct, read_scan_info
from lungtexture.io.slicer_segments import write_segmentation

__all__ = [
    "NamedLine",
    "check_hounsfield",
    "find_mask_name",
    "mask_names",
    "read_ct",
    "read_image",
    "read_line",
    "read_lines",
    "read_mask",
    "read_masks",
    "read_scan_info",
    "write",
    "write_line",
    "write_segmentation",
]
