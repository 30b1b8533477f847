"""Real chests, taken apart so that lesions can be planted in them without a seam.

Their lungs are model-labelled: these chests are nearly healthy, so a threshold finds them, and each was looked at.
"""

import csv
import pickle
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image
from skimage.segmentation import flood, watershed

from lungtexture import io
from lungtexture.image import Volume
from lungtexture.networks.lattice import centred_lattice, resampled
from tools.training import phantoms
from tools.training.cases import DATA

HELD_BACK = ("NLST-100035", "LIDC-IDRI-0003")
LAYERS = ("hu", "wall", "depth", "grain", "blood", "firm", "side", "airway")
"""`wall` is the scan with the pleura's blur and the lung replaced by the tissue behind them. `depth` is the distance
outside the lung, and `grain` the noise that soft tissue has or would have. `blood` takes up contrast, `firm` is what
no tumour invades, and `side` is 1 for the left and -1 for the right."""
SITES = ("apex", "ribs", "mediastinum", "hilum", "diaphragm")
LUNG_BELOW_HU = -450
LARGEST_AIRWAY_MM3 = 75_000


@dataclass(frozen=True)
class Chest:
    """`layers` is `(k, j, i, layer)`. Each site has rows of a point of the pleura and its inward normal, as z, y, x."""

    name: str
    layers: np.ndarray
    spacing: np.ndarray
    sites: dict


def training_names():
    with (DATA / "chests" / "cases.csv").open(encoding="utf-8") as table:
        return [row["case"] for row in csv.DictReader(table) if row["case"] not in HELD_BACK]


def read_scan(name):
    """A chest in LPS order, with voxels of about 1.25 x 1.25 x 2.5 mm."""
    if (path := DATA / "chests" / f"{name}.nrrd").exists():
        return io.read_ct(path).to_lps()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(DATA / "dicom" / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        ct = io.read_ct(next(Path(folder).rglob("CT"))).to_lps()
    lattice = centred_lattice(ct.grid, (ct.spacing[2], 1.25, 1.25))
    return Volume(resampled(ct.with_array(np.maximum(ct.array, -1024)), lattice), lattice)


def healthy(name):
    """A chest's scan, and its lungs by threshold."""
    ct, lung, *_ = _labelled(read_scan(name))
    return ct, ct.with_array(lung)


def load_chest(name, work):
    """The chest, prepared once and then kept in the folder `work`."""
    layers, rest = work / f"{name}.npy", work / f"{name}.pickle"
    if not rest.exists():
        work.mkdir(parents=True, exist_ok=True)
        chest = prepare(name, *(phantoms.phantom(name) if name in phantoms.NAMES else _labelled(read_scan(name))))
        np.save(layers, chest.layers)
        rest.write_bytes(pickle.dumps((chest.spacing, chest.sites)))
    return Chest(name, np.asarray(np.load(layers, mmap_mode="r")), *pickle.loads(rest.read_bytes()))


def _labelled(ct):
    return ct, *label_lungs(ct.array.astype(np.float32), np.array(ct.grid.spacing_kji))


def prepare(name, ct, lung, side, airway):
    hu, spacing = ct.array.astype(np.float32), np.array(ct.grid.spacing_kji)
    smooth = ndimage.gaussian_filter(hu, (0.4, 1, 1))
    depth = ndimage.gaussian_filter(_signed_distance(lung, spacing), (0.4, 0.7, 0.7))
    wall = _wall(hu, smooth, lung, spacing)
    even = ndimage.gaussian_filter(wall, (0.5, 1.2, 1.2))
    cage = np.array([convex_hull_image(plane) if plane.any() else plane for plane in _with_neighbours(lung)])
    soft = np.clip((even + 40) / 60, 0, 1) * np.clip((260 - even) / 100, 0, 1) * (depth > 0)
    blood = ndimage.gaussian_filter(cage.astype(np.float32), (1, 2, 2)) * np.where(
        lung, np.clip(hu / 500 + 1, 0, 1), soft
    )
    organs = _opened((even > -5) & (depth > 0), 8, spacing)
    firm = ndimage.gaussian_filter((organs | (smooth > 220)).astype(np.float32), (0.4, 0.8, 0.8))
    layers = [hu, wall, depth, _grain(hu, smooth, depth), blood, firm, side, airway]
    return Chest(name, np.stack(layers, axis=-1, dtype=np.float32), spacing, _sites(depth, side, airway, spacing))


def label_lungs(hu, spacing):
    """Both lungs with their vessels, the nearer side of every voxel, and the large airways."""
    air = hu < LUNG_BELOW_HU
    body = np.array([ndimage.binary_fill_holes(_largest(np.pad(~plane, 1)))[1:-1, 1:-1] for plane in air])
    air = _largest(air & body)
    airway = _airways(hu, air)
    air &= ~ndimage.binary_dilation(airway, iterations=2)
    inside = ndimage.distance_transform_edt(air, spacing)
    for reach_mm in range(2, 12):  # Thin both lungs until they part.
        cores, _ = ndimage.label(inside > reach_mm)
        sizes = np.bincount(cores.ravel())[1:]
        first, second = np.argsort(-sizes)[:2]
        if sizes[second] > sizes[first] / 4:
            break
    right, left = sorted((cores == first + 1, cores == second + 1), key=lambda core: np.nonzero(core)[2].mean())
    sides = watershed(-inside, right + 2 * left, mask=air)
    right, left = (_closed(sides == number, 5, spacing) for number in (1, 2))
    lung = np.array(
        [ndimage.binary_fill_holes(a) | ndimage.binary_fill_holes(b) for a, b in zip(right, left, strict=True)]
    )
    nearer_left = np.subtract(
        *(ndimage.distance_transform_edt(~each[:, ::2, ::2], spacing * (1, 2, 2)) for each in (right, left))
    )
    side = np.sign(nearer_left).repeat(2, 1).repeat(2, 2)[:, : hu.shape[1], : hu.shape[2]]
    return lung & ~ndimage.binary_dilation(airway), side, airway


def _airways(hu, air):
    """Flood the trachea from above, up to the highest threshold that does not leak into the lung."""
    k = np.flatnonzero(air.any(axis=(1, 2)))[-1] - 1
    middle = np.abs(np.arange(hu.shape[2]) - np.nonzero(air)[2].mean()) < 25
    seed = (k, *np.unravel_index((ndimage.distance_transform_edt(air[k]) * middle).argmax(), air[k].shape))
    worst = ndimage.maximum_filter(ndimage.gaussian_filter(hu, (0, 0.7, 0.7)), (1, 2, 2))
    found = np.zeros_like(air)
    for limit in range(-960, -780, 10):
        if worst[seed] < limit:
            wider = flood(worst < limit, seed, connectivity=1)
            if wider.sum() * 4 > LARGEST_AIRWAY_MM3:
                break
            found = wider
    return ndimage.binary_dilation(found, iterations=2, mask=hu < -600)


def _wall(hu, smooth, lung, spacing):
    blurred = ndimage.binary_dilation(lung) | ndimage.binary_dilation(lung, iterations=2) & (hu < -130)
    nearest = ndimage.distance_transform_edt(blurred, spacing, return_distances=False, return_indices=True)
    behind = np.minimum(ndimage.median_filter(hu, (1, 3, 3))[tuple(nearest)], 60)
    return np.where(blurred & ~((smooth > 150) & ~lung), behind, hu)


def _grain(hu, smooth, depth):
    """Soft tissue's own noise. Elsewhere, that of a plain block of it, as strong as the noise nearby."""
    plain = ndimage.minimum_filter((smooth > -160) & (smooth < 160) & (depth > 0), (1, 5, 5))
    noise = (hu - smooth) * plain
    power, known = (ndimage.uniform_filter(each.astype(np.float32), (9, 61, 61)) for each in (noise**2, plain))
    strength = np.sqrt(np.maximum(power, 0) / np.maximum(known, 1e-3))
    size = np.array((8, 24, 24))
    even = ndimage.uniform_filter((plain & (smooth > 0)).astype(np.float32), size, mode="constant")
    corner = np.unravel_index(even.argmax(), hu.shape) - size // 2
    block = noise[tuple(slice(start, start + n) for start, n in zip(corner, size, strict=True))]
    tiled = np.pad(block / block.std(), [(0, n) for n in np.subtract(hu.shape, size)], "wrap")
    return np.where(plain, noise, tiled * strength)


def _sites(depth, side, airway, spacing):
    voxels = np.random.default_rng(0).permutation(np.argwhere(np.abs(depth) < 0.7))[:30_000]
    at, points = tuple(voxels.T), voxels * spacing
    slopes = np.gradient(ndimage.uniform_filter(depth, (3, 7, 7)), *spacing)
    inward = -np.column_stack([slope[at] for slope in slopes])
    inward /= np.linalg.norm(inward, axis=1, keepdims=True) + 1e-6
    tree = np.argwhere(airway) * spacing
    ends = [tree[np.argsort(sign * tree[:, 2])[:150]].mean(axis=0) for sign in (1, -1)]
    from_midline = np.abs(points[:, 2] - np.median(tree[:, 2]))
    site = np.select(
        [
            points[:, 0] > points[:, 0].max() - 30,
            np.min([np.linalg.norm(points - end, axis=1) for end in ends], axis=0) < 28,
            (inward[:, 0] > 0.6) & (points[:, 0] < np.median(points[:, 0])),
            (inward[:, 2] * side[at] > 0) & (from_midline < 70),
        ],
        [0, 3, 4, 2],
        1,
    )
    return {name: np.hstack([points, inward])[site == number] for number, name in enumerate(SITES)}


def _with_neighbours(lung):
    return ndimage.maximum_filter1d(lung, 13, axis=0)


def _largest(mask):
    labels, count = ndimage.label(mask)
    return labels == 1 + np.bincount(labels.ravel(), minlength=count + 2)[1:].argmax()


def _signed_distance(mask, spacing):
    outside, inside = (ndimage.distance_transform_edt(each, spacing) for each in (~mask, mask))
    return np.where(mask, 0.6 - inside, outside - 0.6).astype(np.float32)


def _opened(mask, radius_mm, spacing):
    return (
        ndimage.distance_transform_edt(ndimage.distance_transform_edt(mask, spacing) <= radius_mm, spacing) <= radius_mm
    )


def _closed(mask, radius_mm, spacing):
    box = ndimage.find_objects(ndimage.maximum_filter(mask, (7, 13, 13)).astype(np.uint8))[0]
    closed = mask.copy()
    closed[box] |= ~_opened(~mask[box], radius_mm, spacing)
    return closed
