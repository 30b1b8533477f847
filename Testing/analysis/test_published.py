import re
from dataclasses import replace

import pytest

from lungtexture.analysis import published
from lungtexture.image import ScanInfo, Volume
from Testing.phantoms import noise


@pytest.mark.parametrize(("table", "period"), [(3, published.EARLY), (4, published.LATE)])
def test_the_groups_are_the_second_row_of_each_feature_in_the_paper(shared, table, period):
    text = (shared / "papers" / "sabr-recurrence.txt").read_text(encoding="utf-8")
    blocks = text.split(f"Table {table} Individual")[1].split("Operator 1 (manual)")[1:6]
    for name, block in zip(("correlation", "energy", "entropy", "inertia", "sd"), blocks, strict=True):
        pairs = re.findall(r"(\d+\.\d+) (\d+\.\d+)", block)
        assert [tuple(map(float, pair)) for pair in pairs[6:8]] == list(period.groups[f"sabr_{name}"])


@pytest.mark.parametrize(
    ("months", "names"),
    [(None, ["2–5", "5–8"]), (1.9, []), (2, ["2–5"]), (4.9, ["2–5"]), (5, ["5–8"]), (8, ["5–8"]), (8.1, [])],
)
def test_months_pick_the_period(months, names):
    assert [period.name[:3] for period in published.periods(months)] == names


def test_only_known_differences_from_the_protocol_are_marked():
    def differences(info, spacing=(0.7, 0.7, 2.5)):
        scan = noise(spacing=spacing)
        return [item.name for item in published.protocol(Volume(scan.array, scan.grid, info)) if item.differs]

    same = ScanInfo(kernel="B60f", contrast=True, kvp=120)
    assert differences(same) == differences(ScanInfo()) == []
    assert differences(replace(same, kernel="B31s", contrast=False, kvp=100)) == ["Kernel", "Contrast", "Tube"]
    assert differences(same, (0.7, 0.98, 1)) == ["Slices", "Pixels"]
