"""From a RECIST line to a lesion's mask, and the measures of any mask."""

from lungtexture.image.diameter import longest_axial_line
from lungtexture.image.pieces import split_lesions
from lungtexture.segmentation.comparison import Comparison, compare
from lungtexture.segmentation.lesion import Lesion, Method, Quality, reach_mm, segment
from lungtexture.segmentation.measures import Measures, measure

__all__ = [
    "Comparison",
    "Lesion",
    "Measures",
    "Method",
    "Quality",
    "compare",
    "longest_axial_line",
    "measure",
    "reach_mm",
    "segment",
    "split_lesions",
]
