"""Real lesions with their outlines, and the split of LIDC-IDRI by patient."""

import csv
import os
import tempfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK

from lungtexture.image import RecistLine, Volume
from lungtexture.image.diameter import long_axis
from lungtexture.image.pieces import pieces

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
WORK = Path(os.environ.get("LUNGTEXTURE_TRAINING", Path(tempfile.gettempdir(), "lungtexture-training")))
"""Where prepared chests and checkpoints are kept. They take 3 GB."""
NEVER_TRAINED_ON = ("LIDC-IDRI-0001", "LIDC-IDRI-0003")


@dataclass(frozen=True)
class Case:
    """One row of a cases table. `line` is the longest axial diameter of `mask`; `readers` are single outlines."""

    name: str
    patient: str
    kind: str
    line: RecistLine
    mask_file: Path

    @cached_property
    def ct(self):
        return _read(self.mask_file.with_name("ct.nrrd"))

    @cached_property
    def mask(self):
        return read_mask(self.mask_file).on_grid(self.ct.grid)

    @cached_property
    def readers(self):
        return [read_mask(path) for path in sorted(self.mask_file.parent.glob("reader*.nrrd"))]

    @property
    def held_out(self):
        """True for one patient in five, chosen by a checksum of the ID, and for the two who are among the lesions."""
        return self.patient in NEVER_TRAINED_ON or zlib.crc32(self.patient.encode()) % 5 == 0


def read_cases(folder):
    with (folder / "cases.csv").open(encoding="utf-8") as table:
        return [
            Case(
                row.get("lesion", row["case"]),
                row.get("patient", row["case"]),
                row.get("kind", "solid"),
                RecistLine(*([row[axis + end] for axis in "xyz"] for end in "12")),
                folder / row["mask"],
            )
            for row in csv.DictReader(table)
        ]


def centre_line(mask):
    """The ends of a mask's longest diameter in a plane of its array, at voxel centres, as in the cases tables."""
    piece = pieces(mask)[0].on_grid(mask.grid).tight()
    first, last = mask.grid.to_index(long_axis(piece))
    inward = (last - first) / np.linalg.norm(last - first) / 2
    return mask.grid.to_patient([first + inward, last - inward])


def _read(path):
    return Volume.from_sitk(SimpleITK.ReadImage(path))


def read_mask(path):
    image = _read(path)
    return image.with_array(image.array > 0)
