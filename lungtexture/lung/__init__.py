"""Lung masks, of a whole chest or of the part around a lesion."""

from lungtexture.lung.masks import CONTEXT_MM, Lung, find_lung, lung_around

__all__ = ["CONTEXT_MM", "Lung", "find_lung", "lung_around"]
