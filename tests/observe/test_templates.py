import pytest

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.drivers.plans import Plans
from airflow_lineage_mapping.observe.templates import template_of

SAME = None
# Each with its dialect, its SQL, and its template.
TEMPLATES = {
    "strings, numbers and comments": (
        "postgres",
        "SELECT a1 FROM t2 /* Ann /* x */ Bo */ WHERE b = 'O''Neil' AND c > 1.5e3 -- Cy",
        "SELECT a1 FROM t2   WHERE b = '' AND c > 0",
    ),
    "ClickHouse's comments": (
        "clickhouse",
        "SELECT a # Ann's\nFROM t // Bo\nWHERE b = 'Cy'",
        "SELECT a  \nFROM t  \nWHERE b = ''",
    ),
    **{
        f"a quote in a nested comment of {dialect}": (
            dialect,
            "/* a /* b */ it's */ INSERT INTO t VALUES ('Ann Lee')",
            "INSERT INTO t VALUES ('')",
        )
        for dialect in ("redshift", "databricks")
    },
    "escapes": (
        "postgres",
        r"SELECT E'it\'s Ann', 'C:\', $x$Bo$x$, x'1F'",
        "SELECT '', '', '', ''",
    ),
    "rows and lists": (
        "postgres",
        "INSERT INTO t VALUES (1, 'a', now()), (NULL, 'b', now());SELECT a IN (1, -2)",
        "INSERT INTO t VALUES (0, '', now());SELECT a IN (0)",
    ),
    "positions": (
        "postgres",
        "SELECT a, b FROM t GROUP BY 1, round(b, 4), 2 ORDER BY 2 DESC LIMIT 5, 7",
        "SELECT a, b FROM t GROUP BY 1, round(b, 0), 2 ORDER BY 2 DESC LIMIT 0, 0",
    ),
    "paths": ("duckdb", "COPY (FROM read_csv(['a.csv', 'b.csv'])) TO 's3://b/k'", SAME),
    "a value after FROM": (
        "postgres",
        "SELECT trim(a FROM 'x/y') WHERE b IS DISTINCT FROM '1/2'",
        "SELECT trim(a FROM '') WHERE b IS DISTINCT FROM ''",
    ),
    "a column called location": (
        "postgres",
        "UPDATE t SET location = 'Oslo', path = '/a', format = 'x'",
        "UPDATE t SET location = '', path = '', format = ''",
    ),
    "routines that are named like readers": (
        "postgres",
        "SELECT read_message('Ann'), record_scan('Bo'); SET app.who TO 'a/b'",
        "SELECT read_message(''), record_scan(''); SET app.who TO ''",
    ),
    "credentials in an address": (
        "duckdb",
        "ATTACH 'dbname=a password=Ann host=h'; ATTACH 'postgres://u:Bo@h/a'; FROM 's3://b/k?t=Cy'",
        "ATTACH 'dbname=a  host=h'; ATTACH 'postgres://h/a'; FROM 's3://b/k'",
    ),
    "other numbers": ("databricks", "SELECT 71L, 7.1BD, 7_100, 0b11", "SELECT 0, 0, 0, 0"),
    "a search path": ("postgres", "SET search_path TO 'a', 'b'", SAME),
    "a body": (
        "postgres",
        "DO $$ BEGIN EXECUTE 'DELETE FROM t WHERE a = ''Ann'''; END $$",
        "DO $$ BEGIN EXECUTE 'DELETE FROM t WHERE a = '''''; END $$",
    ),
    "MySQL's quotes": ("mysql", r"""SELECT `a 1`, "Ann", 'B\'o' # Cy""", "SELECT `a 1`, '', ''"),
    "SQLite's quotes": (
        "sqlite",
        'INSERT INTO "t" ("a") VALUES ("Ann")',
        """INSERT INTO "t" ("a") VALUES ('')""",
    ),
    "BigQuery's names": (
        "bigquery",
        "SELECT '''A'nn''' FROM my-1-x.d.t",
        "SELECT '' FROM my-1-x.d.t",
    ),
    "Oracle's quotes": ("oracle", "SELECT q'[Ann's]' FROM dual", "SELECT '' FROM dual"),
    "Snowflake's names": ("snowflake", "SELECT $1, v:a FROM IDENTIFIER('t')", SAME),
}


@pytest.mark.parametrize(("dialect", "sql", "expected"), TEMPLATES.values(), ids=TEMPLATES)
def test_template(dialect, sql, expected):
    assert template_of(sql, dialect).text == (expected or sql)


def test_folded_rows_keep_the_places_of_their_parameters():
    template = template_of(
        "INSERT INTO t VALUES (%s, %s), (%s, %s) ON CONFLICT DO UPDATE SET a = %s", "", "%"
    )
    assert template.text == "INSERT INTO t VALUES (:_0, :_1) ON CONFLICT DO UPDATE SET a = :_2"
    assert template.slots == ((0, 1, 4), (2, 3, 4))


LOOKALIKES = {
    "a quote in a comment": "-- it's\nINSERT INTO {} SELECT 'x'",
    "a number in a name": 'SELECT a FROM "sales {}"',
    "a path": "COPY t FROM '/data/{}.csv'",
    "a position": "SELECT a, b FROM t ORDER BY {}",
}


@pytest.mark.parametrize("form", LOOKALIKES.values(), ids=LOOKALIKES)
def test_statements_that_differ_in_more_than_values_are_not_folded(form):
    plans = Plans(Connection("postgres", "postgres://dw:5432"), "%")
    names = ("a", "b") if "INSERT" in form else (1, 2)
    assert len({plans.of(form.format(name), None)[0].template.text for name in names}) == 2
