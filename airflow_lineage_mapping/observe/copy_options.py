"""How PostgreSQL's COPY lays out its rows, whether psql or a driver sends it."""

import re

_DELIMITER = re.compile(r"\bdelimiter\s+(?:as\s+)?e?'(\\t|.)'", re.I | re.S)
_HEADER = re.compile(r"\bheader\b(?!\s+'?(?:false|off|0))", re.I)


def delimiter_of(options: str) -> str:
    if given := _DELIMITER.search(options):
        return given[1].replace("\\t", "\t")
    return "," if "csv" in options.lower() else "\t"


def has_header(options: str) -> bool:
    return bool(_HEADER.search(options))
