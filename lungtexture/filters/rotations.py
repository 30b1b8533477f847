"""Pooling over right-angle rotations."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from itertools import combinations, permutations, product

import numpy as np

from lungtexture.filters.settings import Pooling


@cache
def rotations(dimensions: int) -> list[tuple[tuple[int, int], ...]]:
    """The 4 rotations of a square or the 24 of a cube: for each axis, the axis that turns onto it and its sign."""
    return [
        tuple(zip(order, signs, strict=True))
        for order in permutations(range(dimensions))
        for signs in product((1, -1), repeat=dimensions)
        if math.prod(signs) == (-1) ** sum(first > second for first, second in combinations(order, 2))
    ]


def pool(responses: Iterable[np.ndarray], pooling: Pooling | None) -> np.ndarray:
    """The voxel-wise maximum or mean. The first response is overwritten."""
    remaining = iter(responses)
    pooled, count = next(remaining), 1
    for response in remaining:
        (np.maximum if pooling == "max" else np.add)(pooled, response, out=pooled)
        count += 1
    if pooling == "mean" and count > 1:
        pooled /= count
    return pooled
