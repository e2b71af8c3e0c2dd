"""Bring a column's values to one form, so that they are equal after a trip through text or pandas.

A value of a type that we do not know equals nothing, since comparing it would run the user's code.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from operator import eq, mul, truediv
from typing import Any
from uuid import UUID

_TRUE, _FALSE = object(), object()
_BOOLEANS = {"t": _TRUE, "true": _TRUE, "f": _FALSE, "false": _FALSE}
_NULLS = frozenset({"", "\\N"})
_MISSING_TYPES = frozenset({"NoneType", "NaTType", "NAType"})
_DIGITS = 9


def normalized(values: Sequence[Any]) -> Sequence[Any]:
    kinds = set(map(type, values))
    if kinds == {float} and math.isfinite(sum(values)):
        return values if _are_round(values) else list(map(round, values, repeat(_DIGITS)))
    if kinds == {date}:
        return list(map(datetime.combine, values, repeat(time())))
    kinds -= {type(None)}
    if kinds <= {int}:
        return values
    if kinds == {str}:
        return _from_text(values)
    forms = {kind: _form_of(kind) for kind in (*kinds, type(None))}
    plain = [forms[type(value)](value) for value in values]
    is_text = any(issubclass(kind, str) for kind in kinds)
    return _from_text(plain) if is_text and set(map(type, plain)) <= {str, type(None)} else plain


def _are_round(values: Sequence[float]) -> bool:
    """Whether rounding would change none, as with prices. This takes a third of the time."""
    scale = 10.0**_DIGITS
    with suppress(OverflowError):
        whole = map(float.__round__, map(mul, values, repeat(scale)))
        return all(map(eq, map(truediv, whole, repeat(scale)), values))
    return False


def from_sql(literal: str) -> str | None:
    if literal == "NULL":
        return None
    return literal[1 : literal.rindex("'")].replace("''", "'") if literal[0] == "'" else literal


def _from_text(values: Sequence[Any]) -> Sequence[Any]:
    if not _NULLS.isdisjoint(values):
        values = [None if value in _NULLS else value for value in values]
    for parse in (int, _parse_number, _parse_time, _parse_boolean):
        with suppress(ValueError, KeyError, OverflowError):
            return [value if value is None else parse(value) for value in values]
    return values


def _parse_number(text: str) -> Any:
    return _number(float(text))


def _parse_time(text: str) -> datetime:
    return _moment(datetime.fromisoformat(text))


def _parse_boolean(text: str) -> object:
    return _BOOLEANS[text.lower()]


def _number(value: float) -> float | None:
    return round(value, _DIGITS) if value == value else None


def _moment(value: datetime) -> datetime:
    if type(value) is not datetime:
        value = datetime(*value.timetuple()[:6], value.microsecond, value.tzinfo)
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def _any(value: Any) -> Any:
    return _form_of(type(value))(value)


_FORMS: tuple[tuple[Any, Callable[[Any], Any]], ...] = (
    (bool, lambda value: _TRUE if value else _FALSE),
    (int, int.__int__),
    (float, lambda value: _number(float(value))),
    (Decimal, lambda value: None if value.is_nan() else _number(float(value))),
    (str, str.__str__),
    (datetime, _moment),
    (date, lambda value: datetime(value.year, value.month, value.day)),
    (UUID | time | timedelta, str),
    (bytes | bytearray | memoryview, bytes),
    (list | tuple, lambda value: tuple(map(_any, value))),
    (dict, lambda value: frozenset((_any(key), _any(inner)) for key, inner in value.items())),
)


def _form_of(kind: type) -> Callable[[Any], Any]:
    library = kind.__module__.partition(".")[0]
    if kind.__name__ in _MISSING_TYPES:
        return lambda value: None
    if library == "numpy" and kind.__name__ != "ndarray":
        return lambda value: _any(value.item())
    if kind.__name__ in ("Json", "Jsonb") and library.startswith("psycopg"):
        return lambda value: _any(value.obj if library == "psycopg" else value.adapted)
    return next((form for base, form in _FORMS if issubclass(kind, base)), lambda value: object())
