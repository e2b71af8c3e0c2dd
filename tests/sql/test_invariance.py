"""Renaming aliases, wrapping a query in a CTE or changing its layout changes no edge."""

import json
import random
import re

import pytest

from airflow_lineage_mapping.sql import analyze
from tests.sql.support import SCHEMAS, answer_of, lineage, read_cases

TABLES = {name: columns for name, columns in SCHEMAS.items() if "." not in name}
VALUES = ["{0}", "{0} + {1}", "CASE WHEN {0} > 0 THEN {1} END", "MD5({0})"]
VALUES += ["SUM({0}) OVER (PARTITION BY {1})", "(SELECT MAX(t0.e) FROM u t0 WHERE t0.d = {0})"]
GAPS = [" ", "\n", "\t", "\r\n  ", " /* from x; */ ", " -- it's; select\n"]
LEXEME = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*\n?|/\*.*?\*/|\s+|\w+|.""", re.S)


def generated(choose, depth=3):
    """A query with the columns c0 and c1, whose tables' aliases are t0, t1 and t2."""
    sources, columns = [], []
    for alias in ("t1", "t2")[: choose.randint(1, 2)]:
        table = choose.choice(list(TABLES))
        is_nested = depth and choose.random() < 0.5
        sources.append(
            f"({generated(choose, depth - 1)}) {alias}" if is_nested else f"{table} {alias}"
        )
        columns += [f"{alias}.{name}" for name in (("c0", "c1") if is_nested else TABLES[table])]
    first, second, test = (
        choose.choice(values).format(*choose.sample(columns, 2))
        for values in (VALUES, VALUES, VALUES[:3])
    )
    joined = " JOIN ".join(sources) + f" ON {columns[0]} = {columns[-1]}" * (len(sources) - 1)
    query = f"SELECT {first} AS c0, {second} AS c1 FROM {joined} WHERE {test} IS NULL"
    is_union = depth and choose.random() < 0.3
    return f"{query} UNION ALL {generated(choose, depth - 1)}" if is_union else query


def renamed(query, choose):
    """Aliases take the names of one another, or of tables that they are not."""
    names = choose.sample(["t1", "t2", "t0", "twin", "v", "Renamed"], 3)
    return re.sub(r"(?<![\w.])t([012])\b", lambda found: names[int(found[1])], query)


def prefixed(query, choose):
    return re.sub(r"\b([tT]\d+)\b", rf"{choose.choice(['x', 'other_'])}\1", query)


def wrapped(query, choose):
    name = choose.choice(["whole", "Whole_1"])
    return f"WITH {name} AS ({query}\n) SELECT * FROM {name}"


def laid_out(query, choose):
    pieces = LEXEME.findall(query)
    return "".join(choose.choice(GAPS) if piece.isspace() else piece for piece in pieces)


def edges(result):
    assert result.edges and not result.problems
    return result.inputs, [edge._replace(description="") for edge in result.edges]


@pytest.mark.parametrize("change", [renamed, wrapped, laid_out])
@pytest.mark.parametrize("dialect", ["postgres", "snowflake", "bigquery", "mysql", "spark"])
def test_generated_queries(dialect, change):
    choose = random.Random(f"{dialect} {change.__name__}")
    for _ in range(15):
        query = generated(choose)
        changed = change(query, choose)
        before, after = (lineage(f"CREATE VIEW w AS {q}", dialect) for q in (query, changed))
        assert edges(after) == edges(before), changed


@pytest.mark.parametrize("change", [prefixed, wrapped, laid_out])
def test_queries_of_the_corpus(corpus, change):
    choose = random.Random(change.__name__)
    lines = (corpus / "sql" / "random.jsonl").read_text().splitlines()
    for case in map(json.loads, choose.sample(lines, 60)):
        head, query = case["sql"].split("\n", 1)
        options = {key: case[key] for key in ("dialect", "default_database", "default_schema")}
        before, after = (
            analyze(f"{head} {text}", schemas=case["schemas"], **options)
            for text in (query, change(query, choose))
        )
        assert edges(after) == edges(before), case["id"]


def test_the_layout_of_statements():
    """Cases whose lines, quotes or comments mean something keep theirs."""
    choose = random.Random(0)
    for name, dialect, sql, expected in read_cases():
        if sql.count("'") % 2 == 0 and not re.search(
            r"[\n\\#`\[]|\$\w*\$|/\*|--|//|''|\"\"|\{\{|[qQ]'", sql
        ):
            result = lineage(laid_out(sql, choose), dialect)
            assert answer_of(result, with_rows=expected.rows is not None) == expected, name
