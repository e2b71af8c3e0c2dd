"""Take the data out of SQL, and keep what lineage needs.

    INSERT INTO t (a, b) VALUES (%s, 'Ann'), (%s, 'Bo') -- note
    INSERT INTO t (a, b) VALUES (:_0, '')

Strings and numbers are blanked, comments go, and repeated rows and list items are folded. A literal
stays only where it is a name, a path or a column's position. SQL inside a literal, such as the body
of ``DO``, is blanked in turn. Placeholders become ``:_0``, ``:_1`` and so on.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from airflow_lineage_mapping.event.observation import PLACEHOLDER
from airflow_lineage_mapping.event.vocabulary import COMPRESSED_ENDINGS, DATA_ENDINGS, any_of
from airflow_lineage_mapping.sql.dialects import traits_of

#: A placeholder that no driver has, for literals that were lifted out of their statement.
LIFTED = "\0"

_LOOK_BACK = 120
_NUMBER = (
    r"(?<![\w$#@.])(?:0[xX][\da-fA-F]+|0[bo]\d+"
    r"|(?:\d+(?:_\d{3})*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:BD|[LSYDF])?)(?!\w)"
)
_NESTED_COMMENT = r"/\*(?>/\*.*?(?:\*/|\Z)|(?!\*/).)*+(?:\*/|\Z)|"
_MARKS = {
    "%": r"%%|%[sbtd]|%\([^)]*\)[sbtd]",
    "?": r"\?\d*",
    ":": r"(?<![:\w\])\"]):\w+",
    "$": r"(?<![\w$])\$\w++(?!\$)",
    "@": r"(?<![@\w])@\w+",
    LIFTED: LIFTED,
}

_BEFORE_NAME = re.compile(
    r"""(?: \b(?:identifier|table|object_id
          | read_(?:csv|n?d?json|parquet|xlsx|avro|text|blob|files|arrow)\w*
          | (?:parquet|sqlite|postgres|mysql|delta|iceberg)_scan
        )\s*\(\s*(?:\[\s*(?:'[^']*'\s*,\s*)*)?
      | \b(?:attach(?:\s+database)?(?:\s+if\s+not\s+exists)?|infile|outfile|join)\s+
      | (?:^|;)\s*(?:put|get)\s+ | \b(?:format|language|location)\s+
      | \b(?:search_path\s*(?:to|=)|sp_rename\s)\s*(?:[^;\s,]+\s*,\s*)* | \bset\s+schema\s*=?\s*
      | \bset_config\s*\(\s*(?:'search_path'\s*,\s*)?
      | \b(?:options|files)\s*\([^()]*\buris?\s*=\s*\[?\s*(?:'[^']*'\s*,\s*)*
    )n?$""",
    re.I | re.X,
)
_BEFORE_PATH = re.compile(r"\b(?:from|to|into)\s+$", re.I)
_BEFORE_VALUE = re.compile(
    r"\b(?:distinct|similar|set\s+[\w.]+|(?:trim|substring|extract|overlay)\s*\(.*)\s+\w+\s+$", re.I
)
_ENDING = any_of((*DATA_ENDINGS, *COMPRESSED_ENDINGS, ".txt"))
_PATH = re.compile(rf".*/.*|@[\w.$%~]+|[^@]+(?:{_ENDING}|\.\w*json\w*)", re.I)
# In an address: a URL's password and its query, and the password of a connection string.
_CREDENTIALS = re.compile(
    r"(?<=://)[^/@:]*:[^/]*@|\?[\w-]+=.*(?=.$)|\b(?:passw\w*|pwd)\s*=\s*(?:''.*?''|[^\s;'])*",
    re.I | re.S,
)
_BEFORE_CODE = re.compile(
    r"\b(?:do(?:\s+language\s+\w+)?|as|exec(?:ute)?(?:\s+immediate)?|sp_executesql|unload)[\s(]*$",
    re.I,
)
_CODE = re.compile(
    r"(?:\s|--[^\n]*\n|/\*.*?\*/|<<\w+>>)*(?:begin|declare|select|with|insert|update|delete|merge"
    r"|create|alter|call|truncate|drop|refresh|copy)\s",
    re.I | re.S,
)
_BEFORE_POSITION = re.compile(
    r"\b(?:(?:group|order)\s+by|distinct\s+on\s*\()\s*"
    r"(?:(?:(?!\b(?:limit|having|select|values)\b)[^;()]|\([^()]*\))*,\s*)?$",
    re.I,
)
_AFTER_POSITION = re.compile(r"\s*(?:[,;)a-z]|$)", re.I)
# SQLite takes "text" for a string if no column has that name.
_BEFORE_SQLITE_STRING = re.compile(r"(?:[=<>]|\b(?:like|then|else)|\bin\s*\([^()]*)\s*$", re.I)
_VALUES = re.compile(r"\bvalues\s*\(", re.I)

_ROW = r"\((?>[^()]+|\((?>[^()]+|\([^()]*\))*\))*\)"
_ROWS = re.compile(rf"(\bvalues\s*)({_ROW}(?>\s*,\s*{_ROW})+)", re.I)
_ONE_ROW = re.compile(_ROW)
_ITEM = r"(?>''(?>::\w+)?|-?0|:_\d+(?>::\w+)?|null)"
_LIST = re.compile(rf"(\bin\s*\(|\barray\s*\[)\s*({_ITEM})(?>\s*,\s*{_ITEM})+\s*(?=[)\]])", re.I)
_CONSTANT = re.compile(r"(?:''|-?\b0\b|\b(?:null|true|false)\b)(?:::\w+)?|(?<=:_)\d+|\s+", re.I)


class Template(NamedTuple):
    text: str
    #: For each row that was folded: the position or name of each placeholder's parameter.
    slots: tuple[tuple[int | str, ...], ...] = ()
    #: SQL that differs from this only in its literals may have another template.
    depends_on_literals: bool = False
    #: Something was blanked that may have been a column's name.
    lossy: bool = False


def template_of(sql: str, dialect: str, placeholders: str = "") -> Template:
    """``placeholders`` has the marks that the driver fills in, from ``%?:$@``."""
    blanker = _Blanker(dialect, placeholders)
    text, folded = _fold_rows(blanker.blank(sql))
    text = _LIST.sub(r"\1\2", text).strip()
    keys = blanker.parameters
    if not keys:
        return Template(text, (), blanker.depends_on_literals, blanker.lossy)
    left: dict[int, int] = {}
    text = PLACEHOLDER.sub(lambda mark: f":_{left.setdefault(int(mark[1]), len(left))}", text)
    first = folded[0] if folded else []
    slots = []
    for row in folded or [first]:
        moved = dict(zip(first, row, strict=True))
        slots.append(tuple(keys[moved.get(number, number)] for number in left))
    return Template(text, tuple(slots), blanker.depends_on_literals, blanker.lossy)


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def outline(template: str) -> str:
    """What two templates of one statement share, however its values were passed."""
    return _CONSTANT.sub("", template).replace(":_", "").lower()


@cache
def _tokens(dialect: str, placeholders: str) -> re.Pattern[str]:
    def quoted(mark: str, escapes: bool) -> str:
        body = rf"[^{mark}\\]+|\\.?" if escapes else rf"[^{mark}]+"
        return rf"{mark}(?>{body}|{mark}{mark})*+{mark}?"

    traits = traits_of(dialect)
    escapes = traits.backslash_escapes
    plain = quoted("'", escapes)
    strings = [r"\b[eE]" + quoted("'", True), rf"(?:\b(?:[nNxXbBrR]|_\w+|[uU]&))?{plain}"]
    names = [r"`[^`]*`", r"\[[^\]]*\]"][: 2 if "[" in traits.name_quotes else 1]
    if '"' in traits.string_quotes:
        strings.append(quoted('"', escapes))
    else:
        names.append(quoted('"', False))
    if dialect == "bigquery":
        strings.insert(0, r"[rRbB]?(?:'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z))")
        names.append(r"(?<![\w.-])[a-z]\w*(?:-\w+)+(?=\.)")
    if dialect == "oracle":
        strings.insert(0, r"\b[nN]?[qQ]'(?:\[.*?\]|\(.*?\)|\{.*?\}|<.*?>|(?P<q>.).*?(?P=q))'")
    nested = _NESTED_COMMENT if traits.nested_comments else ""
    kinds = {
        "comment": rf"(?:{'|'.join(traits.line_comments)})[^\n]*|{nested}/\*.*?(?:\*/|\Z)",
        "string": "|".join(strings),
        "name": "|".join(names),
        "dollars": r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$)(?P<body>.*?)(?:(?P=tag)|\Z)",
        "mark": "|".join(_MARKS[mark] for mark in placeholders) or "(?!)",
        "number": _NUMBER,
    }
    return re.compile("|".join(f"(?P<{kind}>{body})" for kind, body in kinds.items()), re.S)


class _Blanker:
    def __init__(self, dialect: str, placeholders: str) -> None:
        self._dialect = dialect
        self._tokens = _tokens(dialect, placeholders)
        self.parameters: list[int | str] = []
        self.depends_on_literals = False
        self.lossy = False
        self._searched: tuple[str, re.Match[str] | None] = "", None

    def blank(self, sql: str) -> str:
        return self._tokens.sub(self._replace, sql)

    def _replace(self, token: re.Match[str]) -> str:
        kind = token.lastgroup
        if kind == "comment":
            return " "
        if kind == "mark":
            return self._placeholder(token[0])
        before = token.string[max(0, token.start() - _LOOK_BACK) : token.start()]
        if kind == "name":
            return "''" if self._is_sqlite_string(token, before) else token[0]
        if kind == "number":
            return self._position(token, before) or "0"
        # Nearly every literal of a long statement is an item of a list.
        if before.rstrip().endswith(",") and token.start() > 20 * _LOOK_BACK:
            return "''"
        return self._string(token, before) or "''"

    def _placeholder(self, mark: str) -> str:
        if mark == "%%":
            return "%"
        name = mark[2:-2] if mark[0] == "%" else mark[1:]
        number = len(self.parameters)
        # Oracle binds :1 and :2 in the order in which they stand.
        is_numbered = name.isdecimal() and mark[0] in "?$"
        by_name = name and not (name.isdecimal() and mark[0] != "%")
        self.parameters.append(int(name) - 1 if is_numbered else name if by_name else number)
        return f":_{number}"

    def _string(self, token: re.Match[str], before: str) -> str | None:
        tag = token["tag"]
        body = token["body"] if tag else token[0].lstrip("eEnN")[1:-1].replace("''", "'")
        if _BEFORE_CODE.search(before):
            self.depends_on_literals = True
            if not _CODE.match(body):
                return None
            code = self.blank(body if tag else body.replace("\\'", "'"))
            return f"{tag}{code}{tag}" if tag else literal(code)
        may_be_path = _BEFORE_PATH.search(before) and not _BEFORE_VALUE.search(before)
        is_name = _BEFORE_NAME.search(before)
        self.depends_on_literals |= bool(may_be_path or is_name)
        is_kept = is_name or (may_be_path and _PATH.fullmatch(body))
        return _CREDENTIALS.sub("", token[0]) if is_kept else None

    def _position(self, token: re.Match[str], before: str) -> str | None:
        """The 2 of ``GROUP BY 1, 2``."""
        lowered = before.lower()
        if not (("by" in lowered or "distinct" in lowered) and _BEFORE_POSITION.search(before)):
            return None
        self.depends_on_literals = True
        is_small = len(token[0]) <= 3 and token[0].isdecimal()
        return token[0] if is_small and _AFTER_POSITION.match(token.string, token.end()) else None

    def _is_sqlite_string(self, token: re.Match[str], before: str) -> bool:
        sql = token.string
        if self._dialect != "sqlite" or token[0][0] != '"' or sql.startswith(".", token.end()):
            return False
        if sql is not self._searched[0]:
            self._searched = sql, _VALUES.search(sql)
        values = self._searched[1]
        if (
            values
            and values.end() <= token.start()
            and not re.search(r"\b(?:on\s+conflict|returning|select)\b|;", before, re.I)
        ):
            return True
        if _BEFORE_SQLITE_STRING.search(before):
            self.lossy = True
            return True
        return False


def _fold_rows(text: str) -> tuple[str, list[list[int]]]:
    """Keep one row of each shape. If there is one shape, give each row's placeholders too."""
    folded = []

    def fold(values: re.Match[str]) -> str:
        rows = _ONE_ROW.findall(values[2])
        shapes: dict[str, str] = {}
        for row in rows:
            shapes.setdefault(_CONSTANT.sub("", row), row)
        if len(shapes) == 1:
            folded.append([list(map(int, PLACEHOLDER.findall(row))) for row in rows])
        return values[1] + ", ".join(shapes.values())

    return _ROWS.sub(fold, text), folded[0] if len(folded) == 1 else []
