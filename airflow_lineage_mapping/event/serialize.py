"""Turn the OpenLineage client's event objects into plain JSON objects, leaving them untouched.

The result equals that of the client's own serializer, which walks the event three times; a task
waits for this, so it is done in one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date
from enum import Enum
from functools import lru_cache
from operator import index
from typing import Any
from uuid import UUID


def serialize(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return _items(value)
    if kind is str:
        # Half a surrogate pair, as an undecodable file name gives, cannot be written as UTF-8.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if names := _field_names(kind):
        return _object(value, names)
    if isinstance(value, dict):
        # Most keys and values are plain text: spare them the call.
        return {
            key if type(key) is str and key.isascii() else str(serialize(key)): (
                item if type(item) is str and item.isascii() else serialize(item)
            )
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, (list, tuple, set, frozenset)):
        return _items(value)
    return _scalar(value)


def _names_of_fields(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in getattr(kind, "__attrs_attrs__", ()))


_field_names: Callable[[type], tuple[str, ...]] = lru_cache(maxsize=512)(_names_of_fields)


def _object(value: Any, names: tuple[str, ...]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for name in names:
        if (item := getattr(value, name)) is None:
            continue
        if type(item) is str and item.isascii():
            plain[name] = item
        else:
            plain[name] = [] if type(item) is list and not item else serialize(item)
    return plain


def _items(values: Iterable[Any]) -> list[Any]:
    plain = []
    kind: Any = None
    names: tuple[str, ...] = ()
    for item in values:
        if type(item) is not kind:
            kind = type(item)
            names = _field_names(kind)
        if item is not None:
            made = _object(item, names) if names else serialize(item)
            if made != {}:
                plain.append(made)
    return plain


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Enum):
        return serialize(value.value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, (str, UUID)):
        return serialize("".join(str(value)))
    try:
        return index(value)
    except TypeError:
        return f"<<non-serializable: {type(value).__qualname__}>>"
