"""A task behaves as it would without us, and none of its data leaves it."""

import csv
import gzip
import json
import random
import sqlite3
import subprocess
import sys

import pandas as pd
import pytest

from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.drivers.session import Session
from airflow_lineage_mapping.observe.rows import tracker
from airflow_lineage_mapping.observe.rows.sample import Sample
from tests.observe.programs import MARK, NUMBER
from tests.observe.support import lineage, observe
from tests.support.services import MariaDB


@pytest.fixture(scope="module")
def runs(postgres, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("programs"), postgres.create_database()

    def run(mode, port):
        command = [sys.executable, "-m", "tests.observe.programs", mode, url, str(port), folder]
        return subprocess.run(command, check=True, capture_output=True, text=True)

    server = MariaDB()
    try:
        server.run("CREATE DATABASE d")
        bare, observed = run("bare", server.port), run("observed", server.port)
    finally:
        server.remove()
    return bare, observed, (folder / "record.json").read_text()


def test_results_errors_warnings_and_transactions_are_the_same(runs):
    bare, observed, record = runs
    assert observed.stdout.splitlines() == bare.stdout.splitlines()
    assert "Error" in bare.stdout and "Warning" in bare.stdout
    assert "fault" not in record
    assert {one["connection"]["dialect"] for one in json.loads(record)["statements"]} == {
        *("sqlite", "duckdb", "postgres", "mysql")
    }


def test_no_value_reaches_the_record_or_the_log(runs):
    bare, observed, record = runs
    assert MARK in bare.stdout
    assert MARK not in record and str(NUMBER)[:4] not in record
    assert observed.stderr.count(MARK) == bare.stderr.count(MARK)


@pytest.mark.parametrize("name", ["by.json", "BY.JSON", "by.json.gz"])
def test_values_that_became_the_keys_of_a_json_file_are_no_columns(tmp_path, name):
    def program():
        rows = sqlite3.connect("").execute("SELECT 'Ann' a, 1 b UNION SELECT 'Bo', 2")
        with (gzip.open if name.endswith(".gz") else open)(tmp_path / name, "wt") as file:
            json.dump({who: [number] for who, number in [*rows, ("total", 3)]}, file)

    [write] = observe(program).writes
    # A plain JSON file may hold no table, so without a link it keeps no name at all.
    assert write.columns == ("", "", "total" if name.endswith(".gz") else "")


def by_dict_reader(path):
    with path.open() as file:
        csv.DictReader(file)


@pytest.mark.parametrize("read", [pd.read_csv, by_dict_reader, lambda path: path.read_text()])
def test_samples_of_many_files_stay_within_the_budget(tmp_path, monkeypatch, read):
    monkeypatch.setattr(tracker, "_CELL_BUDGET", 10_000)
    paths = [tmp_path / f"{number}.csv" for number in range(10)]
    for path in paths:
        path.write_text("a,b\n" + "10,20\n" * 5000)

    def program():
        for path in paths:
            read(path)
        first, *later = (len(one.sample.kept) for one in recorder.active.rows.reads.values())
        assert first == 5000 and len(later) == 9 and max(later) < 500

    assert observe(program).gaps == []


@pytest.mark.parametrize(("owner", "method"), [(Session, "ran"), (Sample, "add")])
def test_a_fault_of_ours_leaves_the_task_alone_and_is_a_gap(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *args, **kwargs: int(MARK))
    results = []
    query = "SELECT 1 UNION SELECT 2"
    found = lineage(lambda: results.append(sqlite3.connect("").execute(query).fetchall()))
    assert results == [[(1,), (2,)]]
    assert [gap.hides_tables for gap in found.coverage.gaps] == [True]
    assert MARK not in json.dumps(found.event)


def test_a_task_without_a_database_loads_no_driver_and_nothing_that_reads_sql():
    program = (
        "import sys; from airflow_lineage_mapping.observe import task;"
        "task.finish(task.start(task.SWITCHES, None), None); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    )
    names = {part for name in loaded.stdout.split() for part in name.split(".")}
    assert "drivers" in names
    assert not names & {"sqlite3", "psycopg2", "pandas", "sqlglot", "templates", "matching"}


AFTER_PRELOADING = """
import sqlite3, subprocess, sys, types
from airflow_lineage_mapping.observe import preload, task
rare = sys.modules["rare_db"] = types.ModuleType("rare_db")
vars(rare).update(apilevel="", paramstyle="", connect=lambda: None)
unpatched = sqlite3.connect, subprocess.Popen.communicate, rare.connect, list(sys.meta_path)
preload.load()
assert unpatched == (sqlite3.connect, subprocess.Popen.communicate, rare.connect, sys.meta_path)
assert not {"psycopg", "psycopg2", "duckdb", "pandas", "sqlglot"} & set(sys.modules)
loaded = set(sys.modules)
recording = task.start(task.SWITCHES, None)
sqlite3.connect("").execute("SELECT 1").fetchall()
rare.connect()
seen = task.finish(recording, None)
assert [statement.sql for statement in seen.statements] == ["SELECT 0"]
assert ["rare_db" in gap.reason for gap in seen.gaps] == [True]
assert not [name for name in set(sys.modules) - loaded if "lineage_mapping" in name]
"""


def test_preloading_patches_nothing_and_leaves_a_task_nothing_of_ours_to_import():
    subprocess.run([sys.executable, "-c", AFTER_PRELOADING], check=True)


def test_random_tables_give_no_wrong_edge(tmp_path):
    """Each written column is a copy, a shuffle, a constant or fresh values from a small range."""
    connection = sqlite3.connect(tmp_path / "random.db", isolation_level=None)
    connection.executescript(
        "PRAGMA synchronous = OFF; CREATE TABLE s (a, b, c); CREATE TABLE t (a, b, c)"
    )
    found_some = 0
    for seed in range(60):
        rng = random.Random(seed)
        size, ranges = rng.randint(2, 60), [rng.choice([2, 5, 200]) for _ in "bc"]
        connection.execute("DELETE FROM s")
        rows = [(n * 3, *(rng.randrange(top) for top in ranges)) for n in range(size)]
        connection.executemany("INSERT INTO s VALUES (?, ?, ?)", rows)
        plan = [
            (rng.choice(["copy", "copy", "fresh", "constant"]), rng.randrange(3)) for _ in "abc"
        ]

        def program(plan=plan, rng=rng):
            read = connection.execute("SELECT a, b, c FROM s").fetchall()
            make = {
                "copy": int,
                "fresh": lambda value: rng.randrange(3),
                "constant": lambda value: 1,
            }
            made = [[make[how](row[at]) for how, at in plan] for row in read]
            connection.executemany("INSERT INTO t (a, b, c) VALUES (?, ?, ?)", made)

        true = {
            f"t.{name} < s.{'abc'[at]}"
            for name, (how, at) in zip("abc", plan, strict=True)
            if how == "copy"
        }
        found = lineage(program)
        assert found.edges <= true, seed
        assert found.gaps or found.edges == true, seed
        found_some += bool(found.edges)
    assert found_some > 5
