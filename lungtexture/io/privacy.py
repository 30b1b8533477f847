"""Keeping a patient's name and birth date out of text that comes from files."""

from __future__ import annotations

import re
import unicodedata

_PLAIN_WORDS = re.compile(
    r"[a-z]|ct|scans?|series|slices?|im|img|images?|vol|volume|masks?|seg|segmentation|labels?|maps?|lines?|ruler"
    r"|recist|lesions?|tumou?rs?|nodules?|scar|[cgip]tv[pn]?|roi|rind|shells?|lungs?|lobes?|left|right|[lr][lmu]l"
    r"|chest|thorax|body|soft|bone|mediastinum|standard|sharp|thin|thick|axial|coronal|sagittal|contrast|arterial"
    r"|venous|insp|exp|phase|gated|mm|baseline|follow|up|planning|months?|case|patient|phantom|synthetic|anon"
    r"|anonymous|anonymi[sz]ed|test|rs|rt|rtstruct|sr|report|dicom|dcm|ima|nrrd|nhdr|nii|gz|mha|mhd|raw|zip|mrk|json"
    r"|fcsv|acsv|png|jpg|tar|xz|hdr|manual|auto|corrected|edited|original|resampled|cropped|observer|abdomen|topogram"
    r"|sabr|sbrt|study|trial|subject"
)
"""Words that name no one."""
_WORD = re.compile(r"[^\W\d_]+")
_DATE_OR_NUMBER = re.compile(r"\d{5,}|\d{1,4}([-._/ ])\d{1,2}\1\d{2,4}|\d{4}[-._/ ]\d\d?[-._/ ]\d|(?:19|20)\d\d")


def discreet(text: str) -> str:
    """A file's name or a description as a message may show it: only plain words and short numbers are kept."""
    undated = _DATE_OR_NUMBER.sub("…", unicodedata.normalize("NFC", text))
    return _WORD.sub(lambda word: word[0] if _PLAIN_WORDS.fullmatch(_folded(word[0])) else "…", undated)


def without_identity(text: str, name: str, birth_date: str) -> str:
    """The text less the words that hold part of a known name, and less a known birth date (YYYYMMDD) in any order."""
    rest = unicodedata.normalize("NFC", text)
    if date := re.fullmatch(r"(\d\d)(\d\d)\D?(\d\d)\D?(\d\d)", birth_date):
        year, orders = f"(?:{date[1]})?{date[2]}", list[str]()
        for gap, zero in ((r"[\W_]{0,2}", ""), (r"[\W_]{1,2}", "0?")):  # 4537 is a number, and 45-3-7 a date
            month, day = (zero + part.lstrip("0") if zero else part for part in date.group(3, 4))
            month = rf"(?:{month}|[^\W\d_]{{3,9}}\.?)"
            orders += map(gap.join, ((year, month, day), (day, month, year), (month, day, year)))
        written = re.compile(rf"(?<!\d)(?:{'|'.join(orders)})(?:\d{{4,5}})?(?!\d)")  # as national numbers go on
        rest, name = written.sub("", rest), written.sub("", name)
    words = [] if re.search(r"\d", name) else _WORD.findall(unicodedata.normalize("NFC", name))  # digits: a pseudonym
    parts = [_spelling(word) for word in words if not _PLAIN_WORDS.fullmatch(_folded(word))]

    def unless_named(word: re.Match[str]) -> str:
        whole, humps = _spelling(word[0]), map(_spelling, re.split(r"(?<=[a-z])(?=[A-Z])", word[0]))
        is_named = any(part in whole for part in parts if len(part) > 3 or not part.isascii())
        return "" if is_named or not {whole, *humps}.isdisjoint(parts) else word[0]

    rest = _WORD.sub(unless_named, rest)
    return text if rest == unicodedata.normalize("NFC", text) else re.sub(r" +", " ", rest).strip(" _-^,.*")


def _folded(word: str) -> str:
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(letter)
    )


def _spelling(word: str) -> str:
    """The same for Müller, MULLER and Mueller."""
    return re.sub(r"(?<=[aou])e", "", _folded(word))
