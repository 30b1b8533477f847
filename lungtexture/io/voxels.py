"""Volumes from blocks."""

from __future__ import annotations

import numpy as np

from lungtexture.image import Box, Grid, Volume
from lungtexture.image.grid import box_shape, enclosing, within


def assemble(pieces: list[tuple[np.ndarray, Box]], grid: Grid) -> Volume:
    """One volume from blocks and their boxes. Where masks overlap, they are united."""
    if not pieces:
        return Volume.empty_mask(grid)
    whole = enclosing(box for _, box in pieces)
    block = np.zeros(box_shape(whole), pieces[0][0].dtype.newbyteorder("="))
    for piece, box in pieces:
        block[within(box, whole)] += piece
    return Volume.from_block(block, whole, grid)
