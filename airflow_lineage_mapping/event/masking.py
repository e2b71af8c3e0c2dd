"""Replace secrets in an event with ``***``, and leave its names and its SQL's structure whole.

Two things are masked: the secrets that the caller knows, and what ``credentials`` recognises. A
password may equal a name (``postgres``). Such a word stays wherever it is a name or a SQL
identifier, and is masked in free text and where a literal holds it alone. Masking twice changes
nothing.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from airflow_lineage_mapping.event import credentials, sql_masking
from airflow_lineage_mapping.event.access import (
    Event,
    datasets,
    encode,
    identity,
    run_facet,
    schema_fields,
)
from airflow_lineage_mapping.event.credentials import (
    MASK,
    is_credential_name,
    is_generated_key,
    mask_address,
    mask_credentials,
    mask_each,
    may_hold_login,
)
from airflow_lineage_mapping.event.facets import ASSET, CONTEXT, OWN_PREFIX, TASK
from airflow_lineage_mapping.event.serialize import serialize
from airflow_lineage_mapping.event.sql_masking import (
    is_identifier,
    mask_sql_credentials,
    mask_sql_secrets,
    replace_all,
)

__all__ = ["MASK", "compile_patterns", "mask_event", "mask_text"]


class _Kind:
    """Plain numbers, because a task waits for this and an Enum's members are slow to reach."""

    NAME = 0
    TEXT = 1
    SQL = 2
    # The user's own structures, where a key such as "name" says nothing about its value.
    DATA = 3
    # Text whose keys may be columns, so that "password" says nothing about its value.
    BY_COLUMN = 4
    # A step of column lineage, whose description is SQL.
    STEP = 5
    # All that lies under a credential's name.
    SECRET = 6


_NAME_KEYS = f"""
    _producer _schemaURL name namespace field column type dialect language programmingLanguage
    parent jobDependencies jobType ownership tags processing_engine nominalTime externalQuery schema
    columnLineage symlinks hierarchy dataSource datasetType lifecycleStateChange storage catalog
    airflowState tasks taskGroups taskTree task_group taskUuid dag_id task_id run_id owner fileloc
    upstream_task_ids downstream_task_ids operator_class operator_class_path operatorClass inlets
    outlets trigger_dag_id external_dag_id external_task_id external_task_ids log_url queue pool
    trigger_rule conn_id database openlineage {ASSET} {CONTEXT} {TASK} lineageMapping_children
"""
_KINDS = {
    **dict.fromkeys(("dataQualityMetrics", "dataQualityAssertions"), _Kind.BY_COLUMN),
    **dict.fromkeys(_NAME_KEYS.split(), _Kind.NAME),
    **dict.fromkeys(("facets", "description", "errorMessage"), _Kind.TEXT),
    **dict.fromkeys(("query", "transformationDescription", "expression"), _Kind.SQL),
    **dict.fromkeys(("conf", "params", "op_kwargs", "env", "properties", "extra"), _Kind.DATA),
}

_FEW = 4
# Shorter text has no room for a name and a value, and a smaller number is a count.
_SHORTEST_TEXT = 5
_SMALLEST_PIN = 1000
_NAME_CHARACTERS = re.compile(r"[\w.\-/: ]+")
_DIGIT_THEN_LETTER = re.compile(r"\d[A-Za-z]")
# PostgreSQL and DuckDB quote the SQL round an error, and cut it off even inside a secret.
_EXCERPT = re.compile(r"(LINE \d+: )(.*)")
_CUT = "..."
_SHORTEST_PIECE = 3


def mask_event(event: Event, secrets: Collection[str] = ()) -> None:
    """Mask the event in place."""
    spellings = _spellings(secrets)
    whole = encode(event) if spellings else b""
    error = run_facet(event, "errorMessage")
    for key, text in error.items():
        if isinstance(text, str) and spellings and _CUT in text:
            error[key] = _EXCERPT.sub(lambda line: line[1] + _mask_ends(line[2], spellings), text)
    found = [form for form in map(serialize, spellings) if encode(form)[1:-1] in whole]
    masker = _Masker(event, found)
    masker.mask_inside(event, _Kind.NAME)
    masker.mask_texts()


def mask_text(text: str, secrets: Collection[str] = ()) -> str:
    """Free text, such as a log line or a catalog's reply, without its secrets."""
    return mask_credentials(replace_all(text, _spellings(secrets)))


def compile_patterns() -> None:
    """For a process whose forks would each compile the same ones."""
    credentials.compile_patterns()
    sql_masking.compile_patterns()


def _spellings(secrets: Collection[str]) -> list[str]:
    """Each secret as URLs, SQL, Python and JSON write it, longest first."""
    forms = set(secrets)
    # An event holds a secret that is not UTF-8 as the serializer leaves it.
    for secret in map(serialize, secrets):
        forms.add(secret)
        if not secret.isalnum():
            forms |= {quote(secret, safe=""), quote_plus(secret), secret.replace("'", "''")}
            forms |= {repr(secret)[1:-1], encode(secret)[1:-1].decode()}
    return sorted((form for form in forms if form.strip("* ")), key=lambda form: (-len(form), form))


def _mask_ends(excerpt: str, secrets: list[str]) -> str:
    """Mask the piece of a secret that is left at either end of an excerpt."""
    for secret in secrets if _CUT in excerpt else ():
        for length in range(min(len(secret), len(excerpt)), _SHORTEST_PIECE - 1, -1):
            if excerpt.endswith(end := secret[:length] + _CUT):
                excerpt = excerpt.removesuffix(end) + MASK + _CUT
            if excerpt.startswith(start := _CUT + secret[-length:]):
                excerpt = _CUT + MASK + excerpt.removeprefix(start)
    return excerpt


class _Masker:
    def __init__(self, event: Event, secrets: list[str]) -> None:
        self.event, self.secrets = event, secrets
        self._texts: list[tuple[Any, Any]] = []

    def mask_inside(self, container: Any, kind: int) -> None:
        is_object = isinstance(container, dict)
        reads_labels = kind in (_Kind.TEXT, _Kind.DATA)
        if reads_labels and not is_object:
            _mask_arguments(container)
        if kind == _Kind.NAME and not is_object and self._are_harmless_names(container):
            return
        is_free_text = kind == _Kind.TEXT and is_object and not self.secrets
        for key, value in container.items() if is_object else enumerate(container):
            if not value or value is True:
                continue
            is_text = isinstance(value, str)
            if is_text and is_free_text and _is_plain_label(key):
                if len(value) >= _SHORTEST_TEXT:
                    self._texts.append((container, key))
                continue
            inner = _kind_of(key, kind, is_text) if is_object else kind
            if reads_labels and is_object and _is_credential(container, key, kind):
                inner = _Kind.SECRET
            if is_text and inner != _Kind.SECRET:
                # Most of an event is plain names: spare them the call.
                if inner != _Kind.NAME or self.secrets or may_hold_login(value):
                    self._mask(container, key, inner)
            elif isinstance(value, (dict, list)):
                self.mask_inside(value, inner)
            elif inner == _Kind.SECRET:
                container[key] = MASK

    def _are_harmless_names(self, items: list[Any]) -> bool:
        """Judge a list of flat objects, such as a table's columns, as one text."""
        if len(items) < _FEW or set(map(type, items)) != {dict}:
            return False
        if not all(map(_holds_names, set().union(*items))):
            return False
        try:
            text = encode(items).decode()
        except UnicodeError:
            return False
        is_flat = text.count("{") == len(items)
        has_secret = any(encode(secret)[1:-1].decode() in text for secret in self.secrets)
        return is_flat and not has_secret and not may_hold_login(text)

    def mask_texts(self) -> None:
        if becomes := mask_each([container[key] for container, key in self._texts]):
            for container, key in self._texts:
                container[key] = becomes.get(container[key], container[key])

    def _mask(self, container: Any, key: Any, kind: int) -> None:
        text = container[key]
        if secrets := self.secrets and [secret for secret in self.secrets if secret in text]:
            text = container[key] = self._without(secrets, text, kind)
        if len(text) < _SHORTEST_TEXT:
            return
        if kind == _Kind.NAME:
            container[key] = mask_address(text)
        elif kind == _Kind.SQL:
            container[key] = mask_sql_credentials(text)
        else:
            self._texts.append((container, key))

    def _without(self, secrets: list[str], text: str, kind: int) -> str:
        if kind == _Kind.NAME:
            return replace_all(text, (each for each in secrets if not self._could_be_name(each)))
        if kind != _Kind.SQL:
            return replace_all(text, secrets)
        names = {
            secret
            for secret in secrets
            if self._could_be_name(secret)
            and (any(secret in name for name in self._names) or is_identifier(secret, text))
        }
        return mask_sql_secrets(text, [each for each in secrets if each not in names], names)

    def _could_be_name(self, secret: str) -> bool:
        """Words could; a generated key could not, unless the event has a name just like it."""
        if _NAME_CHARACTERS.fullmatch(secret) and len(_DIGIT_THEN_LETTER.findall(secret)) < 2:
            return True
        return any(secret in name.split(".") for name in self._names)

    @cached_property
    def _names(self) -> list[str]:
        connection = run_facet(self.event, CONTEXT).get("sql") or {}
        names = [connection.get(key) for key in ("namespace", "database", "schema")]
        for dataset in datasets(self.event):
            names += identity(dataset)
            names += [field.get("name") for field in schema_fields(dataset)]
        return [name for name in names if isinstance(name, str)]


@lru_cache(maxsize=4096)
def _kind_of(key: Any, outer: int, is_text: bool) -> int:
    if outer == _Kind.SECRET:
        return outer
    if outer == _Kind.DATA:
        return _Kind.NAME if key == "openlineage" and not is_text else outer
    if outer == _Kind.STEP:
        return _Kind.SQL if key == "description" else _Kind.NAME
    if outer == _Kind.NAME and key == "transformations" and not is_text:
        return _Kind.STEP
    if is_text and (
        key in ("sql", "task") or (key in ("body", "formula") and outer == _Kind.BY_COLUMN)
    ):
        return _Kind.SQL
    # Among names, a key may itself be a column or a task that is called "params".
    if outer == _Kind.NAME and not is_text and key != "facets":
        return outer
    if outer == _Kind.TEXT and str(key).startswith(OWN_PREFIX):
        return _KINDS.get(key, _Kind.BY_COLUMN)
    return _KINDS.get(key, outer)


def _holds_names(key: Any) -> bool:
    """Whether, among names, a text or a list under this key is a name too."""
    return _kind_of(key, _Kind.NAME, True) == _kind_of(key, _Kind.NAME, False) == _Kind.NAME


@lru_cache(maxsize=4096)
def _is_plain_label(key: Any) -> bool:
    """Whether a text under this key is free text, as its neighbours are, and nothing more."""
    if not isinstance(key, str) or key in ("value", "Value"):
        return False
    return _kind_of(key, _Kind.TEXT, True) == _Kind.TEXT and not is_credential_name(key)


def _is_credential(container: dict[Any, Any], key: Any, kind: int) -> bool:
    """Whether the value's key says so, or the name beside it in ``{name, value}``."""
    value, label = container[key], key
    if key in ("value", "Value"):
        label = next(filter(None, map(container.get, ("name", "key", "Name", "Key"))), "")
    if isinstance(value, (int, float)) and (
        kind != _Kind.DATA or value < _SMALLEST_PIN or str(label).lower().endswith("tokens")
    ):
        return False
    if not isinstance(label, str):
        return False
    # Beside a "value", the "key" is its name.
    may_be_key = kind == _Kind.DATA and isinstance(value, str) and "value" not in container
    return is_credential_name(label) or (may_be_key and is_generated_key(label, value))


def _mask_arguments(items: list[Any]) -> None:
    """A list may be a command's words, or a header's name and value."""
    if len(items) < 2 or set(map(type, items)) != {str}:
        return
    first = items[0]
    if len(items) == 2 and ("-" in first or first == "Authorization") and is_credential_name(first):
        items[1] = items[1] if items[1].startswith("-") else MASK
    command = "\0" + "\0".join(items)
    if "\0-" in command and len(words := mask_credentials(command).split("\0")[1:]) == len(items):
        items[:] = words
