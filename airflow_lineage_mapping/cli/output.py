"""Results go to standard output, notices to standard error. Users' text stays text."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from airflow_lineage_mapping.event.access import decode, encode

AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON array.")]

# Control characters, and those that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST_PADDING = 80


def printable(value: object) -> str:
    """Text that a terminal shows and does not obey."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print JSON, dataclasses and times included."""
    print(json.dumps(decode(encode(value)), indent=2))


def print_json_items(items: Iterable[Any]) -> None:
    print_json_array(json.dumps(decode(encode(item))) for item in items)


def print_json_array(texts: Iterable[str]) -> None:
    """An array with one item a line, which is never held in memory."""
    before = "["
    for text in texts:
        print(before, text, sep="\n", end="")
        before = ","
    print("[]" if before == "[" else "\n]")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row and nothing cut short, so that grep and copying work."""
    lines = [
        ["" if cell is None else printable(" ".join(str(cell).split())) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    head, *body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    typer.secho(head, bold=True)
    print(*body, sep="\n")
