"""Small tables and models that would take gigabytes, read by a process with a cap on memory and time."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

READER = """
import json, resource, sys, time
import bs4, openpyxl
from lungtexture import load_model, read_table
from lungtexture.errors import InputError

with open("/proc/self/statm") as status:
    resource.setrlimit(resource.RLIMIT_AS, (int(status.read().split()[0]) * resource.getpagesize() + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        said = "read %d rows" % len((load_model if path.endswith("json") else read_table)(path))
    except InputError as error:
        said = error
    print(json.dumps([str(said), time.process_time() - start]))
"""
ROW = '<row r="{0}"><c r="A{0}"><v>1</v></c><c r="{1}{0}"><v>1</v></c></row>'
MODEL = Path(__file__).parents[2] / "stored/version_1/model.json"


def workbook(path, rows, after=""):
    book = openpyxl.Workbook()
    book.active.append(["case", "x"])
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(b"</sheetData>", f"{rows}</sheetData>{after}".encode()))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_they_are_refused_at_once(tmp_path):
    header = ",".join(f"f{number}" for number in range(5000)).encode()
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"case,x\n") + gzip.compress(b"a,1.5\n" * 2**21) * 400)
    (tmp_path / "short.csv.gz").write_bytes(gzip.compress(header + b"\n" + b"a\n" * 2**21))
    (tmp_path / "wide.csv.gz").write_bytes(gzip.compress(b"," * 2**23))
    workbook(tmp_path / "large.xlsx", " " * 2**25)
    workbook(tmp_path / "sparse.xlsx", "".join(ROW.format(row, "XFD") for row in range(2, 20_000)))
    workbook(tmp_path / "far.xlsx", ROW.format(2, "B") + ROW.format(10**9, "B"))
    workbook(tmp_path / "merged.xlsx", ROW.format(2, "B"), '<mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>')
    (tmp_path / "deep.json").write_text("[" * 10**6)
    (tmp_path / "inner.json").write_text(MODEL.read_text().replace('"merge"', "[" * 500 + "]" * 500))
    expected = {
        "rows.csv.gz": "bytes. Split",
        "short.csv.gz": "rows. Split",
        "wide.csv.gz": "100,000 columns",
        "large.xlsx": "16,777,216 bytes",
        "sparse.xlsx": "cells. Split",
        "far.xlsx": "cells. Split",
        "merged.xlsx": "read 1 rows",
        "deep.json": "recursion limit",
        "inner.json": "recursion limit",
    }
    command = [sys.executable, "-c", READER, *(str(tmp_path / name) for name in expected)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout.splitlines()
    for (said, seconds), words in zip(map(json.loads, lines), expected.values(), strict=True):
        assert words in said and seconds < 10, said
