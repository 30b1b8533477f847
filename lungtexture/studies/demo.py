"""The demo: a synthetic cohort, the report on one of its cases, and a study of them all."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lungtexture import io
from lungtexture.io.tables import write_table
from lungtexture.synthetic import Member

CASES = "cases.csv"


def write_cohort(members: Iterable[Member], folder: Path) -> Path:
    """Write each member's scan and a cases table with lines and outcomes, and return the table's path."""
    rows = []
    for member in members:
        scan = f"scans/{member.case}.nrrd"
        io.write(member.chest.ct, folder / scan)
        ends = dict(zip(("x1", "y1", "z1", "x2", "y2", "z2"), member.chest.line.points.round(2).flat, strict=True))
        outcomes = {"recurrence": member.recurrence, "time": member.time, "event": member.event}
        rows.append({"case": member.case, "patient": member.case, "ct": scan, **ends, **outcomes})
    write_table(pd.DataFrame(rows), folder / CASES)
    return folder / CASES
