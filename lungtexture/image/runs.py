"""A mask as runs of voxels along its rows. It has far fewer runs than voxels, so its pieces are quickly found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lungtexture.jit import kernel


@dataclass(frozen=True)
class Runs:
    """In the array's order. Each covers `mask[k, j, start:stop]`."""

    k: np.ndarray
    j: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    piece: np.ndarray
    """Pieces are numbered from zero, in the order of their first voxels."""

    def labels(self, mask: np.ndarray) -> np.ndarray:
        """Each voxel's piece, and -1 outside the boolean mask that the runs are of."""
        labels = np.full(mask.shape, -1, np.int32)
        labels[mask] = np.repeat(self.piece, self.stop - self.start)
        return labels


def connected_runs(mask: np.ndarray, *, slicewise: bool = False) -> Runs:
    """Voxels that share a face, an edge or a corner belong to one piece; with `slicewise`, only within a slice."""
    padded = np.zeros((mask.shape[0], mask.shape[1] + 1, mask.shape[2] + 2), bool)
    padded[:, :-1, 1:-1] = mask
    flat = padded.ravel()
    (edges,) = (flat[1:] != flat[:-1]).nonzero()
    starts, stops = edges[::2], edges[1::2]
    row, plane = padded.shape[2], padded[0].size
    steps = [row] if slicewise else [row, plane - row, plane, plane + row]
    k, j, i = np.unravel_index(starts, padded.shape)
    return Runs(k, j, i, i + stops - starts, _number_pieces(edges, np.array(steps)))


@kernel
def _number_pieces(edges: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`edges` are the runs' starts and stops in a flat array, in which `steps` lead to the neighbouring rows."""
    starts, stops = edges[::2], edges[1::2]
    earlier = np.arange(len(starts))
    for step in steps:
        here = there = 0
        while here < len(starts) and there < len(starts):
            if starts[here] + step <= stops[there] and starts[there] <= stops[here] + step:
                one, other = _first_run(earlier, here), _first_run(earlier, there)
                earlier[max(one, other)] = min(one, other)
            if stops[here] + step < stops[there]:
                here += 1
            else:
                there += 1
    numbers, count = np.empty_like(earlier), 0
    for run in range(len(earlier)):
        numbers[run] = count if earlier[run] == run else numbers[earlier[run]]
        count += earlier[run] == run
    return numbers


@kernel
def _first_run(earlier: np.ndarray, run: int) -> int:
    """Each run points to an earlier one of its piece, or to itself. Following them shortens the way for next time."""
    while earlier[run] != run:
        earlier[run] = earlier[earlier[run]]
        run = earlier[run]
    return run
