"""What an edge says beyond its two ends: its subtype, whether it masks, and its expression."""

import pytest

from airflow_lineage_mapping.sql import limits
from tests.sql.support import lineage

# Each source column with its subtype; "!" marks masking.
EXPRESSIONS = {
    "a copy": ("postgres", "(a)", "a:IDENTITY"),
    "a cast": ("postgres", "a::text", "a:TRANSFORMATION"),
    "a field": ("bigquery", "a.f", "a:TRANSFORMATION"),
    "a subquery that copies": ("postgres", "(SELECT e FROM u)", "e:IDENTITY"),
    "an aggregate beside an operand": ("postgres", "sum(a) + b", "a:AGGREGATION b:TRANSFORMATION"),
    "an aggregate that sqlglot does not know": ("duckdb", "product(a)", "a:AGGREGATION"),
    "a count hides its values": ("postgres", "count(DISTINCT a)", "a:AGGREGATION!"),
    "a hash": ("snowflake", "sha2(a)", "a:TRANSFORMATION!"),
    "a geohash hides nothing": ("snowflake", "st_geohash(a)", "a:TRANSFORMATION"),
    "a name that only begins like a count": ("spark", "unique_key(a)", "a:TRANSFORMATION"),
    "a checksum": ("tsql", "binary_checksum(a)", "a:TRANSFORMATION!"),
    "a hash within a function": ("bigquery", "to_hex(sha256(a))", "a:TRANSFORMATION!"),
    "a hash beside the plain value": ("postgres", "md5(a) || a", "a:TRANSFORMATION"),
    "a condition": ("mysql", "IF(a, b, 0)", "a:CONDITIONAL b:TRANSFORMATION"),
    "both roles": ("postgres", "CASE WHEN a > 1 THEN a END", "a:CONDITIONAL a:TRANSFORMATION"),
    "FILTER": ("postgres", "sum(a) FILTER (WHERE b > 1)", "a:AGGREGATION b:CONDITIONAL"),
    "a window": (
        "postgres",
        "sum(a) OVER (PARTITION BY b ORDER BY c)",
        "a:AGGREGATION b:WINDOW c:WINDOW",
    ),
    "lag picks one row": ("postgres", "lag(a) OVER (ORDER BY b)", "a:TRANSFORMATION b:WINDOW"),
}
QUERIES = {
    "each clause": (
        "SELECT b AS x FROM s JOIN u ON s.k = u.k WHERE c > 1 GROUP BY b HAVING sum(d) > 1"
        " ORDER BY max(e)",
        "b:GROUP_BY b:IDENTITY c:FILTER d:FILTER e:SORT k:JOIN k:JOIN",
    ),
    "the strongest step on the way": (
        "SELECT n + 1 AS x FROM (SELECT sum(a) AS n FROM s) q",
        "a:AGGREGATION",
    ),
    "masking carries on": (
        "WITH q AS (SELECT md5(a) AS n FROM s) SELECT n AS x FROM q",
        "a:TRANSFORMATION!",
    ),
    "each arm has its own": (
        "SELECT a AS x FROM s UNION SELECT md5(e) FROM u",
        "a:IDENTITY e:TRANSFORMATION!",
    ),
    "a hash in a filter masks nothing": (
        "SELECT a AS x FROM s WHERE md5(b) = '1'",
        "a:IDENTITY b:FILTER",
    ),
}
DESCRIPTIONS = {
    "a copy has none": ("SELECT a AS x FROM s", ""),
    "one line, without comments": ("SELECT a\n  + /* note */ 1 AS x FROM s", "a + 1"),
    "through a copy": ("SELECT x FROM (SELECT a * 2 AS x FROM s) q", "a * 2"),
    "each step, the outermost first": (
        "SELECT -n AS x FROM (SELECT a * 2 AS n FROM s) q",
        "-n <- a * 2",
    ),
    "a step that reads like a part of another": (
        "SELECT sum(a) * 2 AS x FROM (SELECT sum(a) AS a FROM s) q",
        "SUM(a) * 2 <- SUM(a)",
    ),
    "a subquery's steps once": ("SELECT -(SELECT a * 2 FROM s) AS x", "-(SELECT a * 2 FROM s)"),
    "only the test that concerns it": ("SELECT 1 AS x FROM s WHERE a > 1 AND 2 > 1", "a > 1"),
    "an equation": ("SELECT 1 AS x FROM s WHERE s.a=a", "s.a = a"),
    "a sum": ("SELECT sum(a*2) AS x FROM s", "SUM(a * 2)"),
    "a sum of distinct values": ("SELECT sum(DISTINCT a) AS x FROM s", "SUM(DISTINCT a)"),
    "a word": ("SELECT 1 AS x FROM s WHERE a='open'", "a = 'open'"),
    "a text with a quote": ("SELECT 1 AS x FROM s WHERE a='it''s'", "a = 'it''s'"),
    "placeholders": ("SELECT a + :n + %(m)s AS x FROM s", "a + :n + ?"),
}


def summary(query, dialect="postgres"):
    edges = lineage(f"CREATE VIEW w AS {query}", dialect).edges
    for edge in edges:
        is_direct = edge.subtype in ("IDENTITY", "TRANSFORMATION", "AGGREGATION")
        assert edge.type == ("DIRECT" if is_direct else "INDIRECT")
        is_whole = edge.subtype in ("JOIN", "FILTER", "GROUP_BY", "SORT")
        assert (edge.target_column is None) == is_whole
    return " ".join(sorted(f"{e.source_column}:{e.subtype}{'!' * e.masking}" for e in edges))


@pytest.mark.parametrize(("dialect", "value", "expected"), EXPRESSIONS.values(), ids=EXPRESSIONS)
def test_expression(dialect, value, expected):
    assert summary(f"SELECT {value} AS x FROM s", dialect) == expected


@pytest.mark.parametrize(("query", "expected"), QUERIES.values(), ids=QUERIES)
def test_query(query, expected):
    assert summary(query) == expected


@pytest.mark.parametrize(("query", "expected"), DESCRIPTIONS.values(), ids=DESCRIPTIONS)
def test_description(query, expected):
    [edge] = lineage(f"CREATE VIEW w AS {query}").edges
    assert edge.description == expected


def test_steps_outlive_their_trees(monkeypatch):
    monkeypatch.setattr("airflow_lineage_mapping.sql.script._MAX_UNCOLLECTED", -1)
    first = "CREATE TEMP TABLE m AS SELECT a + 1 AS data FROM s"
    [edge] = lineage(f"{first}; CREATE VIEW w AS SELECT data + 1 AS x FROM m").edges
    assert edge.description == "data + 1 <- a + 1"


@pytest.mark.parametrize("then", ["SELECT data FROM m", "SELECT 1 AS x FROM m WHERE data > 1"])
def test_a_description_that_outlives_its_tree_can_be_put_in_an_event(monkeypatch, then):
    monkeypatch.setattr("airflow_lineage_mapping.sql.script._MAX_UNCOLLECTED", -1)
    first = "CREATE TEMP TABLE m AS SELECT a + 1 AS data FROM s"
    [edge] = lineage(f"{first}; CREATE VIEW w AS {then}").edges
    assert edge.description and type(edge.description) is str


def test_a_long_description_is_cut_short():
    [edge] = lineage(f"CREATE VIEW w AS SELECT a || '{'x' * 5000}' AS x FROM s").edges
    assert len(edge.description) == limits.MAX_DESCRIPTION_CHARS
    assert edge.description.startswith("a || 'xxx") and edge.description.endswith("...")
