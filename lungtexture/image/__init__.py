"""Volumes and their geometry. Positions are LPS millimetres and arrays are indexed `[k, j, i]`."""

from lungtexture.image.grid import Box, Grid, Point
from lungtexture.image.line import RecistLine
from lungtexture.image.scan import PADDING_BELOW_HU, ScanInfo
from lungtexture.image.volume import Volume

__all__ = ["PADDING_BELOW_HU", "Box", "Grid", "Point", "RecistLine", "ScanInfo", "Volume"]
