"""Small files that would unpack to gigabytes, read by a process with a cap on memory and time."""

import bz2
import gzip
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
import SimpleITK
from pydicom import uid

from lungtexture import io
from Testing.io.dicom_files import ct_slices, encode, save, save_series
from Testing.phantoms import noise

SCAN = noise()
BLOCK, BLOCKS = bytes(2**24), 200
READER = """
import json, resource, sys, time
import pydicom, SimpleITK
from lungtexture import io
from lungtexture.errors import InputError

pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
said = {}
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        (io.read_line if path.endswith("json") else io.read_ct)(path)
    except InputError as error:
        said[path] = str(error), time.process_time() - start
print(json.dumps(said))
"""


def deflated(start):
    """`start` and 3 GiB of zeros. A block that is flushed in full can be repeated."""
    first, rest = (zlib.compressobj(wbits=-15) for _ in range(2))
    zeros = rest.compress(BLOCK) + rest.flush(zlib.Z_FULL_FLUSH)
    return first.compress(start) + first.flush(zlib.Z_FULL_FLUSH) + zeros * BLOCKS + rest.flush()


def dicom_bombs(folder):
    for name, tag in [("pixels", b"\xe0\x7f\x10\x00"), ("private", b"\x29\x00\x10\x10")]:
        slices = [encode(dataset, uid.DeflatedExplicitVRLittleEndian, folder) for dataset in ct_slices(SCAN)[:3]]
        for file in save_series(slices, folder / name).iterdir():
            content = file.read_bytes()
            start = 144 + int.from_bytes(content[140:144], "little")
            header = zlib.decompress(content[start:], -15).partition(b"\xe0\x7f\x10\x00")[0]
            file.write_bytes(content[:start] + deflated(header + tag + b"OW\0\0" + struct.pack("<I", BLOCKS * 2**24)))
    slices = [encode(dataset, uid.JPEG2000Lossless, folder) for dataset in ct_slices(noise((3, 40, 48)))]
    for file in save_series(slices, folder / "jpeg").iterdir():
        file.write_bytes(file.read_bytes().replace(struct.pack(">2I", 48, 40), struct.pack(">2I", 30000, 30000)))
    header = save(ct_slices(SCAN)[0], folder / "plain").read_bytes().partition(b"\xe0\x7f\x10\x00")[0]
    (folder / "plain").unlink()
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a", "w") as file:
        file.write(header + b"\x29\x00\x10\x10OW\0\0" + struct.pack("<I", 40 * 2**24))
        for _ in range(40):
            file.write(BLOCK)


def image_bombs(folder):
    zeros = gzip.compress(BLOCK) * BLOCKS
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 11 9 7\nspacings: 1 1 2\nendian: little\n"
    for name, data, fields in [
        ("gzip", zeros, "encoding: gzip"),
        ("skip", zeros, "encoding: gzip\nbyte skip: -1"),
        ("bzip2", bz2.compress(BLOCK) * BLOCKS, "encoding: bzip2"),
    ]:
        (folder / f"{name}.data").write_bytes(data)
        (folder / f"{name}.nhdr").write_text(f"{header}{fields}\ndata file: {name}.data\n")
    (folder / "long.nrrd").write_text(header + "encoding: raw\n" + "".join(f"{n}:=1\n" for n in range(300_000)) + "\n")
    large = header.replace("short", "double").replace("11 9 7", "1024 1024 2048")
    (folder / "large.nrrd").write_text(large + "encoding: raw\n\n")
    io.write(SCAN, folder / "a.nii.gz")
    (folder / "a.nii.gz").write_bytes((folder / "a.nii.gz").read_bytes() + zeros)
    SimpleITK.WriteImage(SCAN.to_sitk(), folder / "a.mhd", useCompression=True)
    (folder / "a.zraw").write_bytes(b"\x78\x9c" + deflated(b""))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps")
def test_bombs_are_refused_at_once(tmp_path):
    dicom_bombs(tmp_path)
    image_bombs(tmp_path)
    (tmp_path / "deep.mrk.json").write_text('{"markups":' + "[" * 10**6 + "]" * 10**6 + "}")
    deep = "[" * 900 + "]" * 900
    (tmp_path / "ends.mrk.json").write_text(
        f'{{"markups":[{{"type":"Line","controlPoints":[{{"position":{deep}}},{{"position":[1{"0" * 400}]}}]}}]}}'
    )
    paths = [str(path) for path in tmp_path.iterdir() if path.suffix not in (".data", ".zraw")]
    said = json.loads(subprocess.check_output([sys.executable, "-c", READER, *paths]))
    assert list(said) == paths
    assert {path: said[path] for path in paths if "memory" in said[path][0] or said[path][1] > 3} == {}
