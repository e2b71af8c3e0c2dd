"""What is known of the engines' own functions: how their arguments take part in their value."""

from __future__ import annotations

import re
from functools import lru_cache

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import AGGREGATION, MASKED, TRANSFORMATION

# The names of functions, and of sqlglot's classes for them, in lower case without underscores.
_MASKING = re.compile(
    r"md5\w*|sha\d*(?:digest|hex|binary)?|crc32|(?!\w*geohash)\w*hash\w*|farmfingerprint|digest"
    r"|hmac|crypt|\w*encrypt\w*|mask\w*|\w*checksum\w*|murmur\w*|funcsha1"
)
COUNTS = re.compile(r"count(?:if|big)?|approx(?:count)?distinct|uniq(?!ue)\w*|hll")
# These pick one row's value; sqlglot files them with the aggregates.
_ONE_ROW = {"lag", "lead", "firstvalue", "lastvalue", "nthvalue", "ntile"}
# Those that sqlglot does not know as aggregates.
_AGGREGATES = re.compile(
    r"\w+agg|bool(?:and|or)|every|total|collect\w*|arbitrary|\w*percentile\w*|std|stdevp|varp?|mad"
    r"|stats\w+|(?:try|f|kahan|m|c)(?:sum|avg)|(?:geo(?:metric)?)?mean|\w*histogram\w*|product"
    r"|entropy|ratiotoreport|jsonb?group\w+|approx\w+"
)
BOUND_BY_ORDER = re.compile(r"percentile|mode|median|quantile")
#: Those of T-SQL's xml, hierarchyid and spatial types.
METHODS = re.compile(
    r"value|query|exist|nodes|tostring|get(?:ancestor|descendant|level|reparentedvalue)"
    r"|isdescendantof|makevalid|reduce|astextzm|asgml|bufferwith\w+|envelope(?:angle|center)"
    r"|st(?:as\w+|area|boundary|buffer|centroid|contains|convexhull|crosses|difference|dimension"
    r"|disjoint|distance|\w+point|envelope|equals|geometry\w+|intersect\w+|is\w+|length|num\w+"
    r"|overlaps|point\w+|touches|union|within)"
)
_DATE_PARTS = (
    r"(?:year|quarter|month|week|day|hour|minute|(?:milli|micro|nano)?second|epoch\w*)s?|iso_?\w+"
    r"|sql_tsi_\w+|decades?|centur(?:y|ies)|millenni(?:um|a)"
    r"|weekday|dayof\w+|do[wy]|tzoffset|yy|yyyy|qq|mm|dd|dy|dw|wk|ww|hh|mi|ss|ms|mcs|ns"
)
_ON_DATES = "(?:date|datetime|timestamp)"
# By function: the place of an argument that may be a keyword, and the keywords.
_KEYWORDS = [
    (r"identity|getformat|xmlelement", 0, r".*"),
    (r"isjson", 1, r"array|object|value|scalar"),
    (r"normalize\w*", 1, r"nfk?[cd]"),
    (rf"{_ON_DATES}?trunc", 1, _DATE_PARTS),
    (r"pgdatepart", 0, r".*"),
    (rf"{_ON_DATES}(?:add|sub|diff|diffbig|part|name|trunc|bucket)|timeadd", 0, _DATE_PARTS),
    (rf"{_ON_DATES}(?:add|sub|diff)", 2, _DATE_PARTS),
]


def function_name(node: exp.Expr) -> str:
    name = node.args.get("this")
    is_named = isinstance(name, str) or isinstance(node, exp.Anonymous)
    return node.name.lower().replace("_", "") if is_named else node.key


@lru_cache(maxsize=1000)
def effect(name: str, is_aggregate: bool) -> int:
    if COUNTS.fullmatch(name):
        return AGGREGATION | MASKED
    aggregates = (is_aggregate and name not in _ONE_ROW) or _AGGREGATES.fullmatch(name)
    return (AGGREGATION if aggregates else TRANSFORMATION) | MASKED * bool(_MASKING.fullmatch(name))


def steering(name: str, count: int, is_aggregate: bool) -> range | set[int]:
    """Which arguments of a function only choose among the others."""
    if name in ("grouping", "groupingid"):
        return range(count)
    if name in ("argmax", "argmin", "maxby", "minby", "argmaxnull", "argminnull"):
        return range(1, count)
    if name == "multiif":
        return range(0, count - 1, 2)
    if name in ("decodecase", "decode") and count > 2:
        return {0, *range(1, count - 1, 2)}
    if name in ("iif", "iff", "nvl2"):
        return {0}
    return {count - 1} if is_aggregate and name.endswith("if") and count > 1 else set()


def is_keyword(argument: exp.Expr, index: int, function: str) -> bool:
    """The ``day`` of ``datediff(day, a, b)``, in a function that sqlglot does not know."""
    if type(argument) is not exp.Column or argument.args.get("table"):
        return False
    return any(
        place == index and re.fullmatch(keywords, argument.name.lower())
        for place, keywords in _keywords_of(function)
    )


def may_be_unit(word: str) -> bool:
    """Engines have many short forms, such as ``n`` for a minute."""
    return len(word) < 4 or re.fullmatch(_DATE_PARTS, word.lower()) is not None


@lru_cache(maxsize=1000)
def _keywords_of(function: str) -> list[tuple[int, str]]:
    return [(place, words) for name, place, words in _KEYWORDS if re.fullmatch(name, function)]
