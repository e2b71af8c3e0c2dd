"""Which columns a script depends on, whether or not an edge leaves them."""

import pytest

from airflow_lineage_mapping.sql import analyze
from tests.sql.support import lineage, short

# For each table: the named columns, ``?maybe``, and the flags *, #(position) and !(partial).
# Nothing is known of the tables n and m.
USES = {
    "SELECT count(*) FROM s WHERE a > 0": {"s": "a"},
    "SELECT a FROM s ORDER BY b": {"s": "a b"},
    "SELECT * FROM s": {"s": "*"},
    "SELECT * FROM v WHERE p > q": {"v": "p q *"},
    "SELECT * FROM n WHERE i > 0": {"n": "i *"},
    "SELECT to_jsonb(v) FROM v": {"v": "p q *"},
    "SELECT 1 FROM s WHERE EXISTS (SELECT * FROM u WHERE u.k = a)": {"s": "a", "u": "k"},
    "WITH w AS (SELECT * FROM s) SELECT a FROM w": {"s": "a"},
    "WITH w AS (SELECT * FROM n) SELECT i FROM w": {"n": "i"},
    "WITH w AS (SELECT a, b FROM s), idle AS (SELECT d FROM u) SELECT a FROM w": {
        "s": "a b",
        "u": "d",
    },
    "SELECT a FROM (SELECT DISTINCT * FROM s) w": {"s": "a *"},
    "SELECT p FROM (SELECT * FROM v UNION ALL SELECT * FROM n) w": {"v": "p *", "n": "*"},
    "SELECT j FROM s w (i, j)": {"s": "a k"},
    "SELECT 1 FROM s JOIN u USING (k)": {"s": "k", "u": "k"},
    "SELECT 1 FROM s NATURAL JOIN n": {"s": "!", "n": "!"},
    "SELECT i FROM n, m WHERE m.j = 1": {"n": "?i", "m": "j ?i"},
    "SELECT (SELECT max(i) FROM m) FROM n": {"m": "i", "n": "?i"},
    "SELECT gone FROM s": {"s": "gone"},
    "SELECT gone FROM s, u": {"s": "?gone", "u": "?gone"},
    "SELECT i FROM n; SELECT j FROM n WHERE WHERE": {"n": "i !"},
    "CREATE TEMP TABLE w AS SELECT * FROM s; SELECT b FROM w": {"s": "b"},
    "CREATE TEMP TABLE w AS SELECT * FROM n; SELECT * FROM w": {"n": "*"},
    "CREATE TEMP TABLE w (LIKE v); COPY w FROM STDIN": {"v": "#"},
    "CREATE TABLE w (LIKE v)": {"v": "*", "w": ""},
    "INSERT INTO t (x, z) VALUES (1, 2)": {"t": "x z"},
    "INSERT INTO t VALUES (1, 2)": {"t": "x y"},
    "INSERT INTO t VALUES (1, 2, 3)": {"t": "x y z #"},
    "INSERT INTO n VALUES (1, 2)": {"n": "#"},
    "INSERT INTO n SELECT * FROM s": {"n": "#", "s": "*"},
    "INSERT INTO t (x) VALUES (1) ON CONFLICT (y) DO UPDATE SET z = 1": {"t": "x y z"},
    "INSERT INTO t (x) VALUES (1) ON CONFLICT (lower(y)) WHERE z > 0 DO NOTHING": {"t": "x y z"},
    "UPDATE t SET x = 1 WHERE y = 2 RETURNING z": {"t": "x y z"},
    "DELETE FROM t USING s WHERE x = a": {"t": "x", "s": "a"},
    "SELECT a FROM s LIMIT (SELECT max(d) FROM u)": {"s": "a", "u": "d"},
    "SELECT gone FROM (SELECT a FROM s) w": {"s": "a"},
    "DO $$ DECLARE m s.a%TYPE; BEGIN RAISE NOTICE '%', (SELECT d FROM u); END $$": {
        "s": "a",
        "u": "d",
    },
    "DO $$ BEGIN FOR r IN SELECT * FROM s LOOP EXIT WHEN r.c; RAISE '%', r.b; END LOOP; END $$": {
        "s": "b c"
    },
    "DO $$ DECLARE r s%ROWTYPE; BEGIN r.a := 1; RAISE '%', r.b; END $$": {"s": "a b"},
    "DO $$ DECLARE r n%ROWTYPE; BEGIN END $$": {"n": ""},
    "INSERT INTO t (x) VALUES (1) ON CONFLICT (x) DO UPDATE SET y = excluded.z": {"t": "x y z"},
    "PREPARE idle AS SELECT a FROM s WHERE b = $1": {"s": "a b"},
    "GRANT SELECT (a, b), UPDATE (c) ON s TO analyst": {"s": "a b c"},
    "REVOKE ALL ON TABLE s, n FROM analyst": {"s": "", "n": ""},
    "GRANT SELECT ON ALL TABLES IN SCHEMA other TO analyst; GRANT ALL ON SCHEMA other TO etl": {},
    "CREATE TABLE w (i int REFERENCES s (k), j int, FOREIGN KEY (j) REFERENCES n)": {
        "s": "k",
        "n": "",
        "w": "",
    },
    "CREATE TABLE w (i int PRIMARY KEY, j int REFERENCES w (i))": {"w": "i"},
    "ALTER TABLE t ADD FOREIGN KEY (x) REFERENCES s (k)": {"t": "x", "s": "k"},
    "VACUUM (ANALYZE) s, n; LOCK TABLE ONLY m IN SHARE MODE; VACUUM FULL; ANALYZE": {
        "s": "",
        "n": "",
        "m": "",
    },
    "ANALYZE s; REINDEX TABLE CONCURRENTLY n; CLUSTER m USING i": {"s": "", "n": "", "m": ""},
    "CREATE STATISTICS pairs (ndistinct) ON a, b FROM s": {"s": "a b"},
    "CREATE TRIGGER g BEFORE UPDATE OF a ON s FOR EACH ROW WHEN (NEW.b > 0) EXECUTE FUNCTION f()": {
        "s": "a b"
    },
    "TRUNCATE t": {"t": ""},
    "COPY t (x, y) FROM STDIN": {"t": "x y"},
    "COPY n TO STDOUT": {"n": "*"},
    "CREATE POLICY z ON t FOR ALL TO etl USING (x > 0) WITH CHECK (y > 0)": {"t": "x y"},
    "ALTER TABLE t ADD w int GENERATED ALWAYS AS (x + y) STORED": {"t": "x y"},
    "CREATE INDEX ON t (lower(x) DESC) WHERE y IS NULL": {"t": "x y"},
    "ALTER TABLE t ADD PRIMARY KEY (x), ALTER y SET NOT NULL": {"t": "x y"},
    "DO $$ BEGIN IF EXISTS (SELECT 1 FROM s WHERE c < 0) THEN RAISE 'no'; END IF; END $$": {
        "s": "c"
    },
}


def written(use):
    flags = "*" * use.star, "#" * use.position, "!" * use.partial
    return " ".join([*use.named, *(f"?{name}" for name in use.maybe), *filter(None, flags)])


@pytest.mark.parametrize("sql", USES)
def test_uses(sql):
    assert {short(name): written(use) for name, use in lineage(sql).uses.items()} == USES[sql]


OF_S = {
    ("databricks", "OPTIMIZE s WHERE k > 0\nZORDER BY (a, b)"): "a b k",
    ("spark", "ANALYZE TABLE s COMPUTE STATISTICS FOR COLUMNS a, b"): "a b",
    ("teradata", "COLLECT STATISTICS COLUMN (a), COLUMN b ON s"): "a b",
    ("snowflake", "ALTER TABLE s CLUSTER BY (a, to_date(b))"): "a b",
    ("postgres", "ALTER TABLE s ADD PRIMARY KEY (k) INCLUDE (a)"): "a k",
    ("tsql", "ALTER TABLE s WITH CHECK ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (k)"): "a",
    ("tsql", "ALTER TABLE s ADD CONSTRAINT f DEFAULT (0) FOR a"): "a",
    ("tsql", "UPDATE s SET @last = a, b = 1"): "a b",
    ("tsql", "EXEC ('SELECT a FROM s WHERE ' + @test)"): "a !",
}


@pytest.mark.parametrize(("dialect", "sql"), OF_S)
def test_uses_in_other_dialects(dialect, sql):
    uses = {short(name): written(use) for name, use in lineage(sql, dialect).uses.items()}
    assert uses["s"] == OF_S[dialect, sql]


def test_a_column_that_a_schema_lacks():
    result = lineage(
        "SELECT one, n.i FROM s, n;\nSELECT s.two, three FROM s, u; INSERT INTO v (four) VALUES (1)"
    )
    assert [(list(map(short, m.tables)), m.column, m.line) for m in result.missing] == [
        (["s"], "two", 2),
        (["s", "u"], "three", 2),
        (["v"], "four", 2),
    ]


def test_the_columns_of_a_result():
    [_, result] = lineage(
        "SELECT 1; COPY (SELECT a + b AS m, n.*, 1 FROM s, n WHERE c) TO STDOUT"
    ).results
    first, star, constant = result.columns
    assert (first.name, [edge.source_column for edge in first.edges]) == ("m", ["a", "b"])
    assert (star.is_star, star.star_of, constant.edges) == (True, "db.home.n", ())
    assert (result.statement, [edge.source_column for edge in result.rows]) == (1, ["c"])


FEEDS = {
    "INSERT INTO t (z, x, y) VALUES (%s, now(), %s::int)": ("z x y", {0: "z", 1: "y"}),
    "INSERT INTO t VALUES (%(b)s, '?x' || 'y', $1)": ("x y z", {"b": "x", 0: "z"}),
    "INSERT INTO t (y, x) VALUES %s": ("y x", {}),
    "INSERT INTO n VALUES (%s, %s)": (None, {}),
    "UPDATE t SET x = x + %s, y = %s WHERE z = %s": ("x y", {1: "y"}),
    "UPDATE t SET x = ?, y = :new WHERE z = ?": ("x y", {0: "x", "new": "y"}),
    "COPY t FROM STDIN": ("x y z", {}),
    "COPY n (i) FROM STDIN WITH (FORMAT csv)": ("i", {}),
}


@pytest.mark.parametrize("sql", FEEDS)
def test_where_a_clients_values_go(sql):
    [feed] = lineage(sql).feeds
    assert (feed.columns and " ".join(feed.columns), dict(feed.parameters)) == FEEDS[sql]


CHANGES = {
    ("postgres", "ALTER TABLE t DROP x, ADD n int, DROP COLUMN IF EXISTS y"): "drop x, drop y",
    ("postgres", "ALTER TABLE n RENAME i TO j"): "rename i j",
    (
        "postgres",
        "ALTER TABLE t ALTER x TYPE text USING x::text, ALTER y DROP DEFAULT",
    ): "retype x text",
    ("postgres", "CREATE OR REPLACE VIEW v AS SELECT a AS p FROM s"): "drop q",
    ("postgres", "DROP TABLE t; CREATE TABLE t (z int, x int)"): "drop y",
    ("postgres", "CREATE TABLE n (p int); DROP TABLE v; ALTER TABLE n RENAME TO v"): "drop q",
    ("postgres", "CREATE TABLE n (i int, j int); ALTER TABLE n DROP i"): "",
    (
        "mysql",
        "ALTER TABLE t MODIFY x bigint NOT NULL, CHANGE y n int",
    ): "retype x bigint, rename y n",
    ("tsql", "ALTER TABLE t ALTER COLUMN x varchar(10) NULL"): "retype x varchar(10)",
    ("tsql", "EXEC sp_rename 't.x', 'n', 'COLUMN'"): "rename x n",
    ("tsql", "EXEC sp_rename 't.x', 'n'"): "rename x n",
    ("tsql", "EXEC sp_rename @newname = 'n', @objtype = 'COLUMN', @objname = 't.x'"): "rename x n",
    ("tsql", "ALTER TABLE t DROP CONSTRAINT one, x, COLUMN y, z"): "drop y, drop z",
    ("tsql", "IF OBJECT_ID('t') IS NULL CREATE TABLE t (x int)"): "",
    ("tsql", "IF @anew = 1 BEGIN DROP TABLE t CREATE TABLE t (x int, y int) END"): "drop z",
    ("postgres", "CREATE TABLE IF NOT EXISTS t AS SELECT a AS x FROM s WITH NO DATA"): "",
    ("postgres", "ALTER TABLE n DROP part, DROP feature"): "drop part, drop feature",
    ("mysql", "ALTER TABLE t DROP PARTITION one, two"): "",
    ("mysql", "ALTER TABLE t DROP x, CONVERT TO CHARACTER SET utf8mb4"): "drop x",
    ("oracle", "ALTER TABLE t SET UNUSED (x, y)"): "drop x, drop y",
    ("oracle", "ALTER TABLE t MODIFY (x NUMBER(5), y NOT NULL)"): "retype x NUMBER(5)",
    ("bigquery", "ALTER TABLE t ALTER COLUMN x SET DATA TYPE NUMERIC"): "retype x NUMERIC",
}


@pytest.mark.parametrize(("dialect", "sql"), CHANGES)
def test_what_ddl_did_to_columns(dialect, sql):
    changes = lineage(sql, dialect).column_changes
    said = (" ".join(filter(None, (c.action, c.column, c.to))) for c in changes)
    assert ", ".join(said) == CHANGES[dialect, sql]


def test_values_reach_a_table_whose_columns_are_not_known():
    result = lineage("INSERT INTO n SELECT a + b FROM s WHERE c")
    found = {(edge.source_column, edge.target_column, edge.subtype) for edge in result.edges}
    assert found == {
        ("a", None, "UNKNOWN_COLUMN"),
        ("b", None, "UNKNOWN_COLUMN"),
        ("c", None, "FILTER"),
    }
    assert [(p.cause, p.tables) for p in result.problems] == [("unknown_columns", ("db.home.n",))]


def test_a_part_that_holds_a_dot_stays_one_part():
    schemas = {'"eu.raw".orders': ["id"]}
    result = analyze('SELECT * FROM "eu.raw".orders', schemas=schemas, default_target='x."v1.5"')
    assert [edge[:4] for edge in result.edges] == [('"eu.raw".orders', "id", 'x."v1.5"', "id")]


def test_a_search_path_of_several_schemas():
    result = lineage("SELECT 1 FROM w, s, n", search_path=["home", "other"])
    assert list(map(short, result.inputs)) == ["n", "s", "other.w"]
    assert result.guessed == {"db.home.n"}
