"""From a RECIST line to a lesion's mask, and the measures of any mask."""

from lungtexture.segmentation.lesion import Lesion, Method, reach_mm, segment

__all__ = ["Lesion", "Method", "reach_mm", "segment"]
