"""Real clients on real databases: the recorded SQL has the lineage of what they ran."""

import os
import subprocess
from urllib.parse import urlsplit

import pytest

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.observation import Connection, Outcome
from airflow_lineage_mapping.sql import analyze
from tests.commands.support import all_gaps, bash, observe
from tests.support.services import MariaDB

SECRET = "marked-4711"
TABLES = "CREATE TABLE src (a text, b text); CREATE TABLE dst (x text, y text);"
COPY = f"INSERT INTO dst (x) SELECT a FROM src WHERE b <> '{SECRET}'"
COPIED = {"src.a > dst.x"}
LOADED = {"in.csv.one > dst.x", "in.csv.two > dst.y"}
FILES = {
    "sql/copy.sql": f"\ufeff-- it's a copy\r\n{COPY};\r\n",
    "sql/outer.sql": "\\ir copy.sql\n",
    "in.csv": f"one,two\n{SECRET},2\n",
}
PSQL = {
    "-c": (f'psql -qAtc "{COPY}"', COPIED),
    "-f after cd": ("cd sql; psql --file=copy.sql", COPIED),
    "standard input": ("psql -1 < sql/copy.sql", COPIED),
    "process substitution": ("psql -f <(cat sql/copy.sql)", COPIED),
    "a URI": (
        f'unset PGDATABASE; psql -f sql/copy.sql "postgresql://lineage:{SECRET}@$PGHOST:$PGPORT/$DB"',
        COPIED,
    ),
    "a connection string": (
        f"""PGPORT=1 psql -d "port=$PGPORT password='{SECRET} x'" -f sql/copy.sql""",
        COPIED,
    ),
    "a password from a program": ("PGPASSWORD=$(date) psql -f sql/copy.sql", COPIED),
    "a service": (
        'printf "[s]\\ndbname=$DB" >.pg_service.conf; PGDATABASE=x psql service=s <sql/copy.sql',
        COPIED,
    ),
    "variables": (
        f"psql -v t=dst -v v={SECRET} <<'E'\n\\set c 'a'\n"
        "INSERT INTO :\"t\" (x) SELECT :c::text FROM src WHERE b <> :'v' AND b <> ':t' \\g\nE",
        COPIED,
    ),
    "includes": (r"psql -c '\i sql/outer.sql'", COPIED),
    "connect": ("psql postgres <<E\n\\c $DB\n\\i sql/copy.sql\nE", COPIED),
    "quit": ("psql <<E\n\\i sql/copy.sql\n\\q\nINSERT INTO dst (y) SELECT b FROM src;\nE", COPIED),
    "a value from a program": (
        'psql -c "INSERT INTO dst (x) SELECT a FROM src WHERE length(b) < $(date +%d)"',
        COPIED,
    ),
    "rollback": (
        f'psql -c "BEGIN; INSERT INTO dst (y) SELECT b FROM src; ROLLBACK; {COPY}"',
        COPIED,
    ),
    "no commit": (f'psql -c "BEGIN; {COPY}"', set()),
    "copy in": (r"""psql -c "\copy dst (x, y) from 'in.csv' csv header" """, LOADED),
    "copy from a pipe": (
        "cat in.csv | psql -c 'COPY dst (x, y) FROM STDIN (FORMAT csv, HEADER true)'",
        LOADED,
    ),
    "copy out": (r"psql -c '\copy (SELECT a FROM src) TO o.csv CSV'", {"src.a > o.csv.a"}),
    "copy to a redirect": ("psql -c 'COPY src (a) TO STDOUT' > o.csv", {"src.a > o.csv.a"}),
    "a query into a file": ("psql --csv -o o.csv -c 'SELECT a FROM src'", {"src.a > o.csv.a"}),
}
PSQL_GAPS = {
    "a header that is turned off in quotes": (
        r"""psql -c "\copy dst (x, y) from 'in.csv' (format csv, header 'off')" """,
        "no known names",
    ),
    "a table from a program": ('psql -c "SELECT 1 FROM $(echo SRC | tr A-Z a-z)"', "part of its"),
    "SQL from a program": ("tail -n 1 sql/copy.sql | psql", "piped into it"),
    "a file that is gone": ("psql -f sql/copy.sql; rm sql/copy.sql", "is missing"),
    "rows through a filter": ("psql -Atc 'SELECT a FROM src' | sort > o.csv", "changed files"),
    "gexec": ("echo \"SELECT 'SELECT 1' \\gexec\" | psql", "gexec"),
    "an error": (f'psql -c "{COPY}" -c "SELECT 1 / 0"', "failed"),
    "rows in the script": (
        f"psql <<E\nCOPY dst (x) FROM stdin;\n{SECRET}\n\\.\nE",
        "no known names",
    ),
    "a malformed address": (f"psql postgresql://u:1/{SECRET}@h/d -V || true", "only as it runs"),
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture(scope="module")
def libpq(postgres):
    url = postgres.create_database()
    subprocess.run(["psql", "-qc", TABLES, url], check=True)
    database = urlsplit(url).path[1:]
    address = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "lineage"}
    return {**address, "PGDATABASE": database, "DB": database}


def edges(observation, folder):
    assert SECRET.encode() not in encode(observation)
    return {
        f"{edge.source_table}.{edge.source_column} > {edge.target_table}.{edge.target_column}"
        .replace(f"{folder}/", "")
        for statement in observation.statements
        if statement.outcome is Outcome.DONE
        for edge in analyze(statement.sql, dialect=statement.connection.dialect).edges
        if edge.type == "DIRECT"
    }  # fmt: skip


def connections(observation):
    return {statement.connection for statement in observation.statements}


@pytest.mark.parametrize(("script", "expected"), PSQL.values(), ids=PSQL)
def test_psql(script, expected, libpq, folder):
    seen = bash(script, folder, **libpq)
    assert (edges(seen, folder), all_gaps(seen)) == (expected, [])
    namespace = f"postgres://127.0.0.1:{libpq['PGPORT']}"
    assert connections(seen) == {Connection("postgres", namespace, libpq["DB"])}


@pytest.mark.parametrize(("columns", "is_whole"), [("", True), ("(x, y)", False)])
def test_a_copy_without_a_column_list_needs_whole_rows(columns, is_whole, libpq, folder):
    seen = bash(rf"""psql -c "\copy dst {columns} from 'in.csv' csv header" """, folder, **libpq)
    script = ";".join(statement.sql for statement in seen.statements)
    assert analyze(script, dialect="postgres").uses["dst"].whole_rows == is_whole
    assert all_gaps(seen) == []


@pytest.mark.parametrize(("script", "reason"), PSQL_GAPS.values(), ids=PSQL_GAPS)
def test_what_psql_hides_is_a_gap(script, reason, libpq, folder):
    seen = bash(script, folder, check=False, **libpq)
    assert edges(seen, folder) == set()
    assert [reason in gap.reason for gap in all_gaps(seen)] == [True]


def test_psql_from_python(libpq, folder, monkeypatch):
    for name, value in libpq.items():
        monkeypatch.setenv(name, value)

    def from_file():
        with (folder / "sql/copy.sql").open() as file:
            subprocess.check_call("psql", stdin=file)

    for work in (
        from_file,
        lambda: subprocess.run(["psql"], input=COPY.encode(), check=True),
        lambda: subprocess.check_output(["psql", "-f", folder / "sql/copy.sql"]),
        lambda: subprocess.call("psql < sql/copy.sql", shell=True, cwd=folder),
        lambda: os.system(f"psql -f {folder}/sql/copy.sql"),
    ):
        seen = observe(work)
        assert (edges(seen, folder), all_gaps(seen)) == (COPIED, [])


@pytest.mark.extended
def test_mysql(folder):
    server = MariaDB()
    try:
        server.run(f"CREATE DATABASE shop; USE shop; {TABLES}")
        server.run(
            f"CREATE USER u@localhost IDENTIFIED BY '{SECRET}'; GRANT ALL ON *.* TO u@localhost"
        )
        settings = f"[client]\nhost=127.0.0.1\nport={server.port}\nuser=u\npassword={SECRET}\n"
        (folder / "my.cnf").write_text(settings)
        address = f"--no-defaults -h 127.0.0.1 -P{server.port} -uu"
        for script in (
            f'mysql {address} -p{SECRET} shop -e "{COPY}"',
            f"mariadb {address} --password={SECRET} --database shop < sql/copy.sql",
            "mysql --defaults-file=my.cnf -D shop <<E\n# it's this\nsource sql/copy.sql\nE",
        ):
            seen = bash(script, folder)
            assert (edges(seen, folder), all_gaps(seen)) == (COPIED, [])
            assert connections(seen) == {
                Connection("mysql", f"mysql://127.0.0.1:{server.port}", "shop")
            }
    finally:
        server.remove()


EMBEDDED = {
    "an argument": (f'sqlite3 -bail shop.db "{COPY}"', COPIED),
    "read": ("sqlite3 <<E\n.open shop.db\n.read sql/copy.sql\nE", COPIED),
    "once": (
        "sqlite3 -csv shop.db '.once o.csv' 'SELECT a FROM src' 'SELECT b FROM src'",
        {"src.a > o.csv.a"},
    ),
}


@pytest.mark.parametrize(("script", "expected"), EMBEDDED.values(), ids=EMBEDDED)
def test_sqlite(script, expected, folder):
    subprocess.run(["sqlite3", folder / "shop.db", TABLES], check=True)
    seen = bash(script, folder)
    assert (edges(seen, folder), all_gaps(seen)) == (expected, [])
    assert {one.namespace for one in connections(seen)} == {f"sqlite://{folder}/shop.db"}


def test_duckdb_arguments(folder):
    """Debian has no DuckDB shell, so a program that does nothing stands in for it."""
    (folder / "bin").mkdir()
    (folder / "bin/duckdb").symlink_to("/bin/true")
    load = "CREATE TABLE dst AS SELECT one AS x FROM 'in.csv'"
    seen = bash(f'bin/duckdb lake.duckdb -c "{load}"', folder)
    assert edges(seen, folder) == {"in.csv.one > dst.x"}
    expected = Connection("duckdb", f"duckdb://{folder}/lake.duckdb", "lake", ("main",))
    assert connections(seen) == {expected}


def as_airflow_does(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash", "-c", command], **pipes) as process:
        return b"".join(iter(process.stdout.readline, b"")).decode()


def capturing(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stderr


@pytest.mark.parametrize("start", [as_airflow_does, capturing])
@pytest.mark.parametrize("client", ["psql", "sqlite3"])
def test_a_client_that_goes_on_after_an_error_gives_no_edge(postgres, tmp_path, start, client):
    place = postgres.create_database() if client == "psql" else tmp_path / "a.db"
    command = f"{client} {place} <<E || true\n{TABLES}\nINSERT INTO dst SELECT a, c FROM src;\nE"
    printed = []
    seen = observe(lambda: printed.append(start(command)))
    assert "error" in printed[0].lower()
    [gap] = all_gaps(seen)
    assert "after an error" in gap.reason and not seen.statements
