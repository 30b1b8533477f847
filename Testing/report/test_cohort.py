import base64
import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lungtexture import columns
from lungtexture.image import Volume
from lungtexture.report import cohort
from lungtexture.report.cohort import Contour, write_cohort_report
from lungtexture.report.cohort_thumbnails import thumbnail
from lungtexture.report.cohort_visits import courses
from Testing.cohorts import GRID
from Testing.phantoms import ball, restack


def picture_of(ct, mask):
    return thumbnail(SimpleNamespace(ct=ct, lesions=[SimpleNamespace(mask=mask)]))


@pytest.fixture(scope="module")
def scan():
    """A lesion, with a bright marker to the patient's left, front and head."""
    mask = ball(GRID, (0, 0.2, 0), 5)
    values = np.where(mask.array, -400, -1000)
    values[13:, :17, 38:] = values[:, 17:][13:, :, 38:] = values[:13, :17, 38:] = 150
    return Volume(values, GRID), mask


def table_of(*rows):
    base = dict.fromkeys(columns.RESERVED) | {"lesion": "a", "region": "whole", "status": "ok", "warnings": ""}
    return pd.DataFrame(
        [{**base, "patient": row["case"], "long_axis_mm": 9.0, "volume_mm3": 9.0, **row} for row in rows]
    )


def write(table, scan, path):
    write_cohort_report(table, [Contour(case, picture_of(*scan), "file") for case in table["case"]], path)
    return path.read_text(encoding="utf-8")


def test_a_thumbnail_is_as_radiologists_view_it_however_the_file_is_ordered(scan):
    picture = picture_of(*scan)
    assert picture == picture_of(*(restack(volume, (2, 0, 1), (True, False, True)) for volume in scan))
    for panel in picture["panels"]:
        grey = np.asarray(Image.open(io.BytesIO(base64.b64decode(panel["jpeg"]))))
        assert grey[1, -2] > 200 > max(grey[1, 1], grey[-2, -2])
        corners = np.array(re.findall(r"M(\d+) (\d+)", panel["outline"]), int)
        rows, across = np.nonzero((grey > 125) & (grey < 185))
        assert [*corners.min(axis=0), *corners.max(axis=0)] == [
            across.min(),
            rows.min(),
            across.max() + 1,
            rows.max() + 1,
        ]
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2 * panel["pixel_mm"] + panel["corner_mm"]
        np.testing.assert_allclose(middle, 0, atol=0.02)


def test_doubtful_contours_come_first_and_rare_doubts_before_common_ones(scan, tmp_path):
    table = table_of(
        {"case": "plain"},
        {"case": "remark", "warnings": "The region 'outer' is incomplete: 30% of it lies outside the lung."},
        {"case": "common1", "warnings": "It is in 2 pieces."},
        {"case": "common2", "warnings": "It is in 3 pieces."},
        {"case": "<b>rare", "warnings": "It may <i>leak."},
        {"case": "broken", "status": "failed: <no file>"},
    )
    html = write(table, scan, tmp_path / "report.html")
    assert re.findall(r"<b>(.+?)</b> ·", html) == ["&lt;b&gt;rare", "common1", "common2", "remark", "plain"]
    assert html.count('class="doubtful"') == 3
    assert "&lt;no file&gt;" in html and "<i>" not in html


def test_a_large_cohort_has_pages_that_hold_every_contour(scan, tmp_path, monkeypatch):
    monkeypatch.setattr(cohort, "CONTOURS_PER_PAGE", 2)
    table = table_of(*({"case": f"c{n}"} for n in range(5)))
    first = write(table, scan, tmp_path / "report.html")
    later = [
        (tmp_path / link).read_text(encoding="utf-8") for link in sorted(set(re.findall(r'href="(report.+?)"', first)))
    ]
    assert re.findall(r"<b>(c\d)</b>", first + "".join(later)) == table["case"].tolist()
    assert 'href="../report.html"' in later[0]
    write(table[:2], scan, tmp_path / "report.html")
    assert not list((tmp_path / "report").iterdir())


def test_visits_are_followed_in_time_for_each_lesion(scan, tmp_path):
    table = table_of(
        {"case": "p6", "patient": "p", "months_since_sabr": 6, "long_axis_mm": 30.0, "kernel": "B60f"},
        {"case": "p3", "patient": "p", "months_since_sabr": 3, "long_axis_mm": 20.0, "kernel": "B30f"},
        {"case": "p3", "patient": "p", "months_since_sabr": 3, "lesion": "b"},
        {"case": "q1", "patient": "q", "scan_date": "2020-01-01"},
        {"case": "q2", "patient": "q", "scan_date": "2021-01-01"},
        {"case": "r1", "patient": "r", "scan_date": "2020-01-01"},
        {"case": "r2", "patient": "r", "scan_date": "2020-01-01"},
    ).assign(sabr_entropy=8.0)
    titles, (grown, stable) = courses(table)
    assert titles == ["Long axis (mm)", "Volume (mm³)", "Whole: entropy (bits)"]
    assert [(mark.months, mark.value) for mark in grown.charts[0]] == [(3, 20), (6, 30)]
    assert grown.charts[0][0].y > grown.charts[0][1].y and grown.caution and not stable.caution
    assert [mark.months for mark in stable.charts[2]] == [0, 12]
    assert write(table, scan, tmp_path / "report.html").count("<polyline") == 6
