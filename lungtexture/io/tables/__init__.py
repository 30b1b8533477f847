"""Tables as people save them: CSV, TSV and xlsx, with any separator, a title above the header, or empty rows."""

from lungtexture.io.table_writing import table_text, write_table
from lungtexture.io.tables.cells import (
    NO,
    UNKNOWN,
    YES,
    find_column,
    is_identifier,
    lone_number,
    numbers_of,
    plain_name,
    unit_apart,
)
from lungtexture.io.tables.reading import read_table

__all__ = [
    "NO",
    "UNKNOWN",
    "YES",
    "find_column",
    "is_identifier",
    "lone_number",
    "numbers_of",
    "plain_name",
    "read_table",
    "table_text",
    "unit_apart",
    "write_table",
]
