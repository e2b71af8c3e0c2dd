"""lineage.yaml and the inline keys as plain values, with the line that each came from.

A bare word is text unless it is true, false, null or a number written the way Python would print
it, so ``no``, ``1:30`` and ``010`` reach the model as typed and its types decide. Faults that
leave the rest readable are collected in ``problems``; the others raise UserError. No message
quotes a value.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.settings import (
    VARIABLE,
    Settings,
    YamlLoader,
    expand_variables,
    hide_variables,
    reveal_variables,
)

KeyPath = tuple[str | int, ...]

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 40
MAX_ALIASED_VALUES = 200_000
INLINE = "airflow.cfg [openlineage] transport"


def _in_each_case(**words: bool | None) -> dict[str, bool | None]:
    cases = (str.lower, str.title, str.upper)
    return {case(word): value for word, value in words.items() for case in cases}


_WORDS = _in_each_case(true=True, false=False, null=None) | {"~": None, "": None}
# A transport's keys have no types of ours, so they are read as the OpenLineage client reads them.
_TRANSPORT_WORDS = _WORDS | _in_each_case(yes=True, on=True, no=False, off=False)
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_UNTAGGED = "?"
_PLAIN_TAGS = {_UNTAGGED} | {
    f"tag:yaml.org,2002:{name}"
    for name in "str int bool float null timestamp merge value yaml seq map".split()  # noqa: SIM905
}
_CURLY_QUOTES = ("\u201c", "\u201d", "\u2018", "\u2019")
_QUOTE_IT = "put the value in single quotes."
_SYNTAX_FIXES = {
    "nesting": "flatten it.",
    "undefined alias": f"a value that starts with * is an alias of an anchor: {_QUOTE_IT}",
    "duplicate anchor": "give each anchor a name of its own.",
    "escape": "use single quotes, in which a backslash is plain text.",
    "alphabetic or numeric": f"a value that starts with * or & needs quotes: {_QUOTE_IT}",
    "cannot start any token": _QUOTE_IT,
    "mapping values": 'check the indentation, and put quotes round a value that holds ": ".',
    "flow": "close the bracket, and put quotes round values that hold : , { } [ ] or #.",
    "quoted scalar": "close the quote.",
}


@dataclass
class Document:
    file: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)
    inline: frozenset[str] = frozenset()
    problems: list[Problem] = field(default_factory=list)
    #: Values that could not be read, about which nothing more need be said.
    unreadable: set[KeyPath] = field(default_factory=set)

    def problem(self, path: KeyPath, cause: str, fix: str) -> Problem:
        """A problem at the line of ``path``, or of the nearest key above it that is written."""
        cause = f"{key_label(path)}: {cause}" if path else cause
        if path and path[0] in self.inline:
            return Problem(cause, fix, INLINE)
        above = (self.lines.get(path[:length]) for length in range(len(path), -1, -1))
        return Problem(cause, fix, self.file, next(filter(None, above), None))

    def reject(self, path: KeyPath, cause: str, fix: str) -> None:
        self.problems.append(self.problem(path, cause, fix))
        self.unreadable.add(path)


def key_label(path: KeyPath) -> str:
    """``rules[2].prefix``, counting from 1 as people do."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def read_text(text: str) -> dict[str, Any]:
    """For a file of our own."""
    return _Reader(Document()).read(text)


def read_document(settings: Settings) -> Document:
    file = str(settings.file) if settings.file else None
    document = Document(file, inline=frozenset(settings.inline))
    if settings.file:
        document.data = _Reader(document).read(_text_of(settings.file))
    for key, value in settings.inline.items():
        document.data[key] = _expanded(document, (key,), value)
    return document


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES:
            return content.decode("utf-8-sig")
        cause, fix = f"the file is larger than {MAX_BYTES >> 20} MiB.", "check the path."
    except OSError as error:
        cause = f"the file cannot be read: {error.strerror}."
        fix = "check the path and its permissions."
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem("the file is not UTF-8 text.", "save it as UTF-8.", str(file), line)
        raise UserError(problem) from None
    raise UserError(Problem(cause, fix, str(file)))


def _expanded(document: Document, path: KeyPath, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(document, (*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(document, (*path, at), item) for at, item in enumerate(value)]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        text = expand_variables(value)
    except KeyError:
        for variable in VARIABLE.finditer(value):
            _report_if_unset(document, path, variable)
        return value
    return None if not text and value.endswith(":-}") else text


def _report_if_unset(document: Document, path: KeyPath, variable: re.Match[str]) -> None:
    name = variable[1]
    try:
        expand_variables(variable[0])
    except KeyError:
        fix = f"set it where Airflow and this command run, or give a default: ${{{name}:-value}}."
        if name.isdigit():
            fix = rf"for a group of a regular expression, write \{name}."
        document.reject(path, f"the environment variable {name} is not set.", fix)


class _TooDeep(Exception):
    pass


class _Composer(YamlLoader):  # type: ignore[misc, valid-type]
    """It recurses in C, where too deep a file would end the process. It guesses no types."""

    _depth = 0

    def descend_resolver(self, parent: yaml.Node | None, index: object) -> None:
        if self._depth > MAX_DEPTH:
            raise _TooDeep(parent)
        self._depth += 1

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def resolve(self, kind: type, value: str | None, implicit: object) -> str:
        return _UNTAGGED


class _Reader:
    """Turns YAML's nodes into values, noting their lines."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._seen: set[yaml.Node] = set()
        self._aliased = 0

    def read(self, text: str) -> dict[str, Any]:
        if pasted := _no_break_spaces(self._document.file, text):
            raise UserError(*pasted)
        try:
            documents = yaml.compose_all(hide_variables(text), _Composer)
            roots = [root for root in documents if not _is_null(root)]
        except _TooDeep as error:
            cause = f"this is nested over {MAX_DEPTH} deep."
            raise self._stop(error.args[0], cause, "flatten it.") from None
        except yaml.YAMLError as error:
            raise UserError(*_syntax_problems(self._document.file, text, error)) from None
        if not roots:
            return {}
        root, *more = roots
        if not isinstance(root, yaml.MappingNode):
            fix = 'start with a key such as "rules:".'
            raise self._stop(root, "the file must hold keys and values.", fix)
        if more:
            raise self._stop(more[0], "a second YAML document starts here.", 'remove the "---".')
        self._document.lines[()] = root.start_mark.line + 1
        return self._mapping(root, ())

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        self._aliased += node in self._seen
        self._seen.add(node)
        if self._aliased > MAX_ALIASED_VALUES or len(path) > MAX_DEPTH:
            cause = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values, or too deep."
            fix = "remove aliases that hold other aliases."
            raise UserError(self._document.problem(path[:1], cause, fix))
        if node.tag not in _PLAIN_TAGS:
            self._document.reject(path, "YAML tags (!) are not supported.", _QUOTE_IT)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        for at, item in enumerate(node.value):
            self._document.lines[*path, at] = item.start_mark.line + 1
        return [self._value(item, (*path, at)) for at, item in enumerate(node.value)]

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text = node.value
        if not node.style and text.startswith(_CURLY_QUOTES):
            self._document.reject(path, "these quotes are curly.", "type straight ones: ' or \".")
        if not text.isascii() and (written := reveal_variables(text)) != text:
            if path[0] in self._document.inline:
                return None
            return _expanded(self._document, path, written)
        if node.style or node.tag.endswith(":str"):
            return text
        if number := _NUMBER.fullmatch(text):
            value = float(text) if number[1] else int(text)
            return value if str(value) == text else text
        return (_TRANSPORT_WORDS if "transport" in path else _WORDS).get(text, text)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        lines = self._document.lines
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._stop(name, "a key must be text.", f"if this is a value, {_QUOTE_IT}")
            key = name.value if name.value.isascii() else reveal_variables(name.value)
            place = (*path, key)
            first = lines.get(place)
            lines[place] = name.start_mark.line + 1
            if key in entries:
                cause, fix = f"this key is also on line {first}.", "join the two, or remove one."
                self._document.problems.append(self._document.problem(place, cause, fix))
            entries[key] = self._value(value, place)
        bases = entries.pop("<<", [])
        for base in bases if isinstance(bases, list) else [bases]:
            if isinstance(base, dict):
                entries = base | entries
            else:
                self._document.reject((*path, "<<"), "this merges no keys.", "write <<: *anchor.")
        return entries

    def _stop(self, place: Any, cause: str, fix: str) -> UserError:
        problem = Problem(cause, fix, self._document.file, place.start_mark.line + 1)
        return UserError(*self._document.problems, problem)


def _is_null(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode) or node.tag != _UNTAGGED:
        return bool(node.tag.endswith(":null"))
    return not node.style and _WORDS.get(node.value, True) is None


def _no_break_spaces(file: str | None, text: str) -> list[Problem]:
    """They come with text pasted from a web page, and YAML takes them for letters."""
    lines = enumerate(text.splitlines() if "\u00a0" in text else (), 1)
    cause, fix = "this line has a no-break space.", "type its spaces again."
    return [Problem(cause, fix, file, at) for at, line in lines if re.match("[^#'\"]*\u00a0", line)]


def _syntax_problems(file: str | None, text: str, error: yaml.YAMLError) -> list[Problem]:
    lines = list(enumerate(text.splitlines(), 1))
    if not isinstance(error, yaml.MarkedYAMLError):
        at = next((at for at, line in lines if not line.replace("\t", "").isprintable()), None)
        return [Problem("this holds a control character.", "save it as UTF-8 text.", file, at)]
    at = error.problem_mark.line + 1 if error.problem_mark else None
    tabbed = [at for at, line in lines if re.match(r"[ -]*\t", line)]
    tabs = [Problem("this line is indented with a tab.", "use spaces.", file, at) for at in tabbed]
    if at in tabbed:
        return tabs
    said = f"{error.problem} {error.context or ''}".strip()
    # The name of an alias may be a password that begins with *.
    said = re.sub(r"(undefined alias) .*", r"\1", said)
    fix = next((fix for words, fix in _SYNTAX_FIXES.items() if words in said), None)
    # A bracket or quote that is left open shows only further down.
    if error.context_mark and re.search("flow|quoted scalar|simple key", said):
        at = error.context_mark.line + 1
    fix = fix or 'line the key up with its neighbours, and write it as "key: value".'
    return [*tabs, Problem(f"this is not valid YAML: {said}.", fix, file, at)]
