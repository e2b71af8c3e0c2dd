"""Bad input never raises, hangs or takes the interpreter down."""

import random
import re
import subprocess
import sys
import threading

import pytest

from airflow_lineage_mapping.sql import DIALECTS, analyze, limits
from tests.sql.support import answer_of, lineage, read_cases

GOOD = "INSERT INTO v (p) SELECT d FROM u"
CASES = [(dialect, sql) for _, dialect, sql, _ in read_cases()]
ODD = [*"()[]{},;.'\"`$*@#:?%\\\0\ud800é", "/*", "--", "$$", "END", "CASE", "SELECT", "WITH", "AS"]


def mutated(choose):
    dialect, sql = choose.choice(CASES)
    tokens = re.findall(r"\w+|\s+|.", sql)
    for _ in range(choose.randint(1, 4)):
        start = choose.randrange(len(tokens) + 1)
        piece = slice(start, start + choose.choice([0, 1, 1, 3, 12]))
        other = re.findall(r"\w+|\s+|.", choose.choice(CASES)[1])
        tokens[piece] = choose.choice(
            [[], [choose.choice(ODD)], tokens[piece] * 2, other[piece], tokens[piece][::-1]]
        )
    return choose.choice([dialect] * 6 + [None, choose.choice(list(DIALECTS))]), "".join(tokens)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_sql_gives_a_consistent_result(seed):
    choose = random.Random(seed)
    for _ in range(500):
        dialect, sql = mutated(choose)
        result = lineage(sql, dialect, default_target=choose.choice([None, "model"]))
        assert {edge.target_table for edge in result.edges} <= set(result.outputs), sql
        direct = {edge.source_table for edge in result.edges if edge.type == "DIRECT"}
        assert direct <= set(result.inputs), sql
        assert all(problem.kind != "limit" for problem in result.problems), sql


DEEP = 20_000
NESTED = {
    "parentheses": "(" * DEEP + "a" + ")" * DEEP,
    "parentheses that stay open": "(" * DEEP + "a",
    "subqueries": "(SELECT " * DEEP + "a" + ")" * DEEP,
    "calls": "f(" * DEEP + "a" + ")" * DEEP,
    "arrays": "ARRAY[" * DEEP + "a" + "]" * DEEP,
    "CASE": "CASE WHEN b THEN " * DEEP + "a" + " END" * DEEP,
    "NOT": "NOT " * DEEP + "a",
    "NOT between operators": "NOT a + " * DEEP + "a",
    "signs": "- " * DEEP + "a",
    "types": "CAST(a AS " + "ARRAY<" * DEEP + "INT" + ">" * DEEP + ")",
    "assignments": "a := " * DEEP + "a",
    "lambdas": "f(" + "x -> " * DEEP + "a)",
    "intervals": "INTERVAL " * DEEP + "a",
    "time zones": "a" + " AT TIME ZONE b" * DEEP,
    "casts": "a" + "::int" * DEEP,
    "fields": "a" + ".b" * DEEP,
    "subscripts": "a" + "[1]" * DEEP,
    "joins before their conditions": "(SELECT a FROM s" + " JOIN u" * DEEP + " ON b" * DEEP + ")",
    "joins with too few conditions": "(SELECT a FROM s" + " JOIN u JOIN u ON b" * DEEP + ")",
    "joins without conditions": "(SELECT a FROM s" + " JOIN u" * 40 + ")",
    "SELECT": "(" + "SELECT " * DEEP + "a)",
    "WITH": "(" + "WITH q AS (SELECT 1) " * DEEP + "SELECT a)",
    "FROM": "(" + "FROM " * DEEP + "s)",
    "pipes": "(FROM s" + " |> SELECT a" * DEEP + ")",
    "IF without brackets": "IF a THEN " * DEEP + "a",
    "calls that are read twice": "DATE(" * 60 + "a" + ")" * 60,
    "structs that are read twice": "STRUCT(" * 60 + "a" + ")" * 60,
}


def survives(dialect, expression):
    """In a thread, whose stack is smaller, as that of the hub's relay is."""
    found = []
    sql = f"INSERT INTO t (x) SELECT {expression} FROM s;\n{GOOD}"
    thread = threading.Thread(target=lambda: found.append(lineage(sql, dialect)))
    thread.start()
    thread.join()
    answer = answer_of(found[0])
    return ("v.p", "u.d") in answer.direct and bool("t" in answer.outputs or answer.problems)


@pytest.mark.extended
def test_deep_nesting_costs_one_statement():
    """In a process of its own: an overflow in compiled sqlglot is a segmentation fault."""
    program = f"""
from {__name__} import NESTED, survives
for name, expression in NESTED.items():
    print(name, flush=True)
    assert survives("postgres" if name == "subscripts" else "bigquery", expression)
"""
    ran = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=240
    )
    assert ran.returncode == 0, (ran.stdout.splitlines()[-1:], ran.stderr[-1000:])


def test_nesting_within_the_limit_is_traced():
    query = "SELECT a FROM s"
    for _ in range(90):
        query = f"SELECT a FROM ({query}) q"
    assert answer_of(lineage(f"INSERT INTO t (x) {query}")).direct == {("t.x", "s.a")}


LIMITS = {
    "MAX_SCRIPT_CHARS": (20, GOOD, "more than 20 characters"),
    "MAX_QUERY_CHARS": (10, GOOD, "more than 10 characters"),
    "MAX_NESTING": (3, f"SELECT {'(' * 12}a{')' * 12} FROM s", "more than 3 levels"),
    "MAX_CALL_DEPTH": (1, f"DO $a$ BEGIN EXECUTE '{GOOD}'; END $a$", "more than 1 levels"),
    "MAX_CPU_SECONDS": (-1, GOOD, "CPU time"),
    "MAX_EDGES": (1, "INSERT INTO t SELECT a, b, c FROM s", "more than 1 edges"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_reported(name, monkeypatch):
    value, sql, message = LIMITS[name]
    assert not lineage(sql).problems
    monkeypatch.setattr(limits, name, value)
    [problem] = lineage(sql).problems
    assert problem.kind == "limit"
    assert message in problem.message


def test_many_problems_are_counted():
    problems = lineage("SELEC oops now;\n" * 250).problems
    assert len(problems) == limits.MAX_PROBLEMS + 1
    assert "150 more" in problems[-1].message


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "tsql", "snowflake"])
def test_megabytes_of_values_give_their_table(dialect):
    rows = ",\n".join(f"({i}, 'select; {'x' * 200}', NULL)" for i in range(15_000))
    answer = answer_of(lineage(f"INSERT INTO t VALUES {rows};\n{GOOD}", dialect))
    assert (answer.outputs, answer.problems) == ({"t", "v"}, set())


@pytest.mark.parametrize("sql", ["", " \n", ";;", "-- nothing", "/* open", "\ufeff"])
def test_no_statement_is_no_problem(sql):
    result = analyze(sql)
    assert (result.statements, result.problems) == (0, [])


@pytest.mark.parametrize("target", ["", ".", "a..b", "{{ this }}", "***", "a.b.c.d"])
def test_an_odd_target_does_not_raise(target):
    assert analyze("SELECT a FROM s", default_target=target).inputs == ["s"]


def test_versioned_comments_within_each_other():
    assert analyze("/*!5 " * 5000 + "*/", dialect="mysql").outputs == []
