"""Scripts that grow in one direction, with the number of edges that each must give."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from airflow_lineage_mapping.sql import analyze


class Shape(NamedTuple):
    size: int
    sql: Callable[[int], str]
    edges: Callable[[int], int]
    dialect: str = "postgres"

    def prepared(self, size):
        columns = [f"c{i}" for i in range(size)]
        schemas = {"wide": columns, "copy": columns, "s": ["a", "b"], "t": ["a", "b"]}
        schemas |= {f"s{i}": [f"a{i}", f"k{i}"] for i in range(min(size, 10_000))}
        return partial(analyze, self.sql(size), dialect=self.dialect, schemas=schemas)


def each(template, count, separator=", "):
    """``{i}`` counts from 0, and ``{j}`` from 1."""
    return separator.join(template.format(i=i, j=i + 1) for i in range(count))


def chain(step):
    start = "INSERT INTO t WITH q0 AS (SELECT a, b FROM s),"
    return lambda n: f"{start} {each(f'q{{j}} AS ({step})', n)} SELECT * FROM q{n}"


SHAPES = {
    "columns": Shape(
        10_000,
        lambda n: f"CREATE TABLE o AS SELECT {each('c{i} + 1 AS d{i}', n)} FROM wide",
        lambda n: n,
    ),
    "columns through stars": Shape(
        10_000,
        lambda n: (
            "INSERT INTO copy WITH q AS (SELECT * FROM wide) SELECT * FROM q"
            " UNION SELECT * FROM wide"
        ),
        lambda n: n,
    ),
    "columns of a MERGE": Shape(
        10_000,
        lambda n: (
            "MERGE INTO copy c USING wide w ON true"
            f" WHEN MATCHED THEN UPDATE SET {each('c{i} = w.c{i}', n)} WHEN NOT MATCHED THEN"
            f" INSERT ({each('c{i}', n)}) VALUES ({each('w.c{i}', n)})"
        ),
        lambda n: n,
    ),
    "columns replaced in a star": Shape(
        10_000,
        lambda n: f"INSERT INTO copy SELECT * REPLACE ({each('-c{i} AS c{i}', n)}) FROM wide",
        lambda n: n,
        "duckdb",
    ),
    "columns left out of a star": Shape(
        10_000,
        lambda n: f"CREATE TABLE o AS SELECT * EXCLUDE ({each('c{j}', n - 1)}) FROM wide",
        lambda n: 1,
        "duckdb",
    ),
    "columns, each from the one before": Shape(
        10_000,
        lambda n: f"CREATE TABLE o AS SELECT a AS d0, {each('d{i} + 1 AS d{j}', n)} FROM s",
        lambda n: n + 1,
        "snowflake",
    ),
    "terms of one sum": Shape(
        10_000,
        lambda n: f"CREATE TABLE o AS SELECT {each('c{i}', n, ' + ')} AS total FROM wide",
        lambda n: n,
    ),
    "chained CTEs": Shape(2_000, chain("SELECT a + 1 AS a, b FROM q{i}"), lambda n: 2),
    "diamond CTEs": Shape(
        2_000,
        chain("SELECT x.a + y.a AS a, x.b FROM q{i} x JOIN q{i} y ON x.b = y.b"),
        lambda n: 3,
    ),
    "diamond CTEs of unions": Shape(
        2_000, chain("SELECT a, b FROM q{i} UNION ALL SELECT b, a FROM q{i}"), lambda n: 4
    ),
    "UNION arms": Shape(
        2_000,
        lambda n: f"INSERT INTO t {each('SELECT a{i}, k{i} FROM s{i}', n, ' UNION ALL ')}",
        lambda n: 2 * n,
    ),
    "joins": Shape(
        500,
        lambda n: f"INSERT INTO t SELECT a, b FROM s {each('JOIN s{i} ON k{i} = b', n, ' ')}",
        lambda n: n + 3,
    ),
    "statements": Shape(
        5_000,
        lambda n: each("INSERT INTO t{i} (x) SELECT a{i} FROM s{i} WHERE k{i} > 0", n, ";\n"),
        lambda n: 2 * n,
    ),
    "statements without semicolons": Shape(
        5_000,
        lambda n: each("INSERT INTO t (a) SELECT a{i} FROM s{i}", n, "\n"),
        lambda n: n,
        "tsql",
    ),
    "statements that chain temporary tables": Shape(
        5_000,
        lambda n: (
            "CREATE TEMP TABLE q0 AS SELECT a FROM s;"
            + each("CREATE TEMP TABLE q{j} AS SELECT a FROM q{i};", n, "\n")
            + f"INSERT INTO t (a) SELECT a FROM q{n}"
        ),
        lambda n: 1,
    ),
    "statements that update and read one temporary table": Shape(
        5_000,
        lambda n: (
            "CREATE TEMP TABLE q AS SELECT a, b FROM s;"
            + each(
                "UPDATE q SET a = a + 1 WHERE b = {i}; INSERT INTO t SELECT * FROM q;", n // 2, ""
            )
        ),
        lambda n: 4,
    ),
    "rows of VALUES": Shape(
        200_000,
        lambda n: "INSERT INTO t VALUES " + each("({i}, 'row; {i}')", n),
        lambda n: 0,
    ),
}
