"""pydantic's errors as problems that a person can act on.

Which keys and values are allowed at a place is read from the JSON Schema. Values are never
quoted, since any could be a secret; names that refer to other entries are.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from airflow_lineage_mapping.config.base import Invalid, Unknown
from airflow_lineage_mapping.config.document import Document, KeyPath
from airflow_lineage_mapping.problems import Problem

Schema = dict[str, Any]

# Searching thousands of names for each of thousands of errors would take minutes.
_MANY_NAMES = 100
_MOST_LONG_SEARCHES = 10
_KEYS = "this must be keys and values.", 'write "key: value" lines under it, or {key: value}.'
_YES_OR_NO = "this must be true or false.", "write true or false."
_WHOLE = "this must be a whole number.", "write digits only."
_EMPTY = "this is empty.", "give it a value, or remove the key."
_TEXT = "this must be text.", "put it in single quotes."
_BY_TYPE = {
    "bool_parsing": _YES_OR_NO,
    "bool_type": _YES_OR_NO,
    "dict_type": _KEYS,
    "int_from_float": _WHOLE,
    "int_parsing": _WHOLE,
    "int_type": _WHOLE,
    "list_type": ("this must be a list.", 'start each item with "- ", or write [one, two].'),
    "model_attributes_type": _KEYS,
    "model_type": _KEYS,
    "path_type": _TEXT,
    "string_too_short": _EMPTY,
    "string_type": _TEXT,
    "too_short": _EMPTY,
}


def nearest(word: str, known: Collection[str]) -> str | None:
    by_folded = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_folded, n=1, cutoff=0.65)
    return by_folded[close[0]] if close else None


class Translator:
    def __init__(self, document: Document, schema: Schema) -> None:
        self._document, self._schema = document, schema
        self._long_searches = 0
        self._misspelt: set[KeyPath] = set()

    def problems(self, failure: ValidationError) -> Iterator[Problem]:
        # Unknown keys go first: a misspelt key need not also be reported as missing.
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        for error in errors:
            path, owner = self._locate(error["loc"])
            if error["type"] == "extra_forbidden":
                yield self._unknown_key(path, owner, error["input"])
                continue
            if isinstance(cause := error.get("ctx", {}).get("error"), Invalid):
                path += cause.at
            elif error["type"].startswith("union_tag"):
                path += (error["ctx"]["discriminator"].strip("'"),)
            if not self._already_reported(path):
                yield self._document.problem(path, *self._explain(error))

    def _already_reported(self, path: KeyPath) -> bool:
        above = (path[:length] for length in range(len(path) + 1))
        return path in self._misspelt or not self._document.unreadable.isdisjoint(above)

    def _explain(self, error: ErrorDetails) -> tuple[str, str]:
        kind, details = error["type"], error.get("ctx", {})
        cause = details.get("error")
        if isinstance(cause, Unknown):
            close = self._nearest(cause.name, cause.known)
            return cause.cause, f'write "{close}", or {cause.fix}' if close else cause.fix
        if isinstance(cause, Invalid):
            return cause.cause, cause.fix
        if kind in ("missing", "union_tag_not_found"):
            return "this key is required.", "add it."
        if error["input"] is None:
            return _EMPTY
        if allowed := details.get("expected") or details.get("expected_tags"):
            choices = re.findall(r"'([^']*)'", allowed)
            close = self._nearest(str(details.get("tag", error["input"])), choices)
            cause = f"this must be one of: {', '.join(choices)}."
            return cause, f'write "{close}".' if close else "write one of them."
        said = error["msg"].removeprefix("Value error, ").replace("Input should", "this must")
        return _BY_TYPE.get(kind) or (f"{said.rstrip('.')}.", "correct the value.")

    def _unknown_key(self, path: KeyPath, owner: Schema, value: object) -> Problem:
        known = owner.get("properties", {})
        key, colon, _ = re.sub("=", ":", str(path[-1])).partition(":")
        close = self._nearest(key, known)
        shown = f'unknown key "{key}".'
        if close:
            self._misspelt.add((*path[:-1], close))
            fix = (
                f'put a colon and a space after "{close}".' if colon else f'rename it to "{close}".'
            )
        elif value is None:
            # Probably the tail of a value, and so perhaps of a secret.
            shown, fix = "a key without a value.", "put quotes round a value that holds a comma."
        else:
            fix = f"remove it, or check its indentation. The keys here are: {', '.join(known)}."
        place = self._document.problem(path, "", "")
        cause = self._document.problem(path[:-1], shown, fix).cause
        return Problem(cause, fix, place.file, place.line)

    def _nearest(self, word: str, known: Collection[str]) -> str | None:
        if len(known) > _MANY_NAMES:
            self._long_searches += 1
            if self._long_searches > _MOST_LONG_SEARCHES:
                return None
        return nearest(word, known)

    def _locate(self, location: KeyPath) -> tuple[KeyPath, Schema]:
        """The keys of a location, without the names of union members, and the last key's owner."""
        path: KeyPath = ()
        owner = schema = self._schema
        for step in location:
            schema = self._concrete(schema)
            if member := schema.get("discriminator", {}).get("mapping", {}).get(step):
                schema = {"$ref": member}
                continue
            inner = (
                schema.get("items")
                if isinstance(step, int)
                else schema.get("properties", {}).get(step)
            )
            inner = inner or schema.get("additionalProperties")
            if inner is None and schema.get("type") not in ("object", "array"):
                break
            owner, schema, path = schema, inner if isinstance(inner, dict) else {}, (*path, step)
        return path, owner

    def _concrete(self, schema: Schema) -> Schema:
        """Follow references, and take the alternative that has keys or items."""
        if "$ref" in schema:
            return self._concrete(self._schema["$defs"][schema["$ref"].rpartition("/")[2]])
        for option in map(self._concrete, schema.get("anyOf") or schema.get("allOf", ())):
            if option.get("type") in ("object", "array") or "discriminator" in option:
                return option
        return schema
