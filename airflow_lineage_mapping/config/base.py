"""What every part of the configuration is built from: one base model and a few value types.

A validator says what is wrong by raising ``Invalid(cause, fix)``; the loader adds the file, the
line and the key. Neither text may quote a value that could be a secret.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
)

from airflow_lineage_mapping.durations import parse_duration

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})


class Model(BaseModel):
    """Frozen, and an unknown key is an error. schema.py publishes the docstring under a field."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        # Only the outermost model is built, and only once it is used.
        defer_build=True,
    )


class Invalid(ValueError):
    """A bad value. ``at`` leads from what is being validated to the key that is at fault."""

    def __init__(self, cause: str, fix: str, *at: str | int) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.at = cause, fix, at


class Unknown(Invalid):
    """A name that refers to nothing. The loader suggests the nearest of ``known``."""

    def __init__(self, what: str, name: str, known: Collection[str], otherwise: str) -> None:
        super().__init__(f'there is no {what} "{name}".', f"{otherwise}.")
        self.name, self.known = name, known


def _duration(value: object) -> timedelta:
    try:
        return value if isinstance(value, timedelta) else parse_duration(str(value))
    except (ValueError, OverflowError):
        raise Invalid(
            "this is not a duration.", "write a number and a unit: 500ms, 90s, 1h30m or 30d."
        ) from None


def _size(value: object) -> int:
    match = _SIZE.fullmatch(str(value).strip())
    if not match:
        raise Invalid("this is not a size.", "write a number and a unit: 500MB, 10GB or 1GiB.")
    number, unit, binary = match.groups()
    power = "kmgt".index(unit.lower()) + 1 if unit else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def absolute(path: Path, info: ValidationInfo) -> Path:
    base_dir: Path = (info.context or {}).get("base_dir") or Path.cwd()
    try:
        return base_dir / path.expanduser()
    except RuntimeError:
        raise Invalid("the user after ~ does not exist.", "write the path in full.") from None


def _pattern(value: object) -> re.Pattern[str]:
    if isinstance(value, re.Pattern):
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise Invalid("this must be a regular expression.", "write one in single quotes: 'tmp_.*'.")
    if "\b" in str(value):
        raise Invalid(r"in double quotes, \b is a backspace.", "use single quotes.")
    try:
        return re.compile(str(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise Invalid(
            f"this is not a regular expression: {error}.",
            r"write .* for any text, and put \ before a literal . * + ? ( ) [ or ].",
        ) from None


Text = Annotated[str, StringConstraints(min_length=1)]
Duration = Annotated[timedelta, BeforeValidator(_duration), _TEXT_OR_NUMBER]
Size = Annotated[int, BeforeValidator(_size), _TEXT_OR_NUMBER]
ConfigPath = Annotated[Path, AfterValidator(absolute), WithJsonSchema({"type": "string"})]
Pattern = Annotated[re.Pattern[str], PlainValidator(_pattern), WithJsonSchema({"type": "string"})]
