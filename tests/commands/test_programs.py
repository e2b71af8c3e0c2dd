"""Programs that we cannot see into are named blind spots, and a task runs as it does without us."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.event.access import decode, encode
from airflow_lineage_mapping.event.gap import read_coverage
from airflow_lineage_mapping.relay import control
from tests.commands.support import all_gaps, bash, observe
from tests.enrich.support import job_type, last, link, table, task
from tests.support.events import run_event

HIDE_TABLES = {
    "housekeeping": ("echo a; sleep 0; mkdir -p d; date | tr a b | tee d/log; ls; rm -r d", []),
    "a name in text or a comment": ("echo 'python x.py' # psql", []),
    "a version": (f"{sys.executable} --version", []),
    "Python": (f"{sys.executable} -c 'x = \"marked\"'", [True]),
    "through find": (f"find . -name none -exec {sys.executable} {{}} +", [True]),
    "a name that only a run tells": ("$(echo TRUE | tr A-Z a-z) marked", [True]),
    "a copy of a data file": ("touch a.csv; cp a.csv b.csv", [False]),
    "syntax that we do not read": ("case a in a) true ;& b) true ;; esac", [True]),
}


@pytest.mark.parametrize(("script", "expected"), HIDE_TABLES.values(), ids=HIDE_TABLES)
def test_blind_spots(script, expected, tmp_path):
    seen = bash(script, tmp_path)
    assert [gap.hides_tables for gap in all_gaps(seen)] == expected
    assert b"marked" not in encode(seen)


def test_our_own_relay_is_no_blind_spot(tmp_path):
    lock = SimpleNamespace(state_dir=tmp_path, descriptors=())
    words = control.command(lock, "on-demand", python=str(tmp_path / "python3"))
    assert all_gaps(observe(lambda: subprocess.run(["sh", "-c", '"$@"', "sh", *words]))) == []


def test_a_process_of_asyncio_is_seen():
    async def run():
        await (await asyncio.create_subprocess_exec(sys.executable, "-c", "")).wait()

    (gap,) = all_gaps(observe(lambda: asyncio.run(run())))
    assert "started python" in gap.reason


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_process_is_a_blind_spot(method):
    def run():
        worker = multiprocessing.get_context(method).Process(target=int)
        worker.start()
        worker.join()

    (gap,) = all_gaps(observe(run))
    assert "worker processes" in gap.reason


def test_the_fork_that_starts_a_command_is_no_worker():
    assert all_gaps(observe(lambda: subprocess.run(["true"], preexec_fn=os.setsid))) == []


def test_a_pod_is_a_blind_spot():
    operator = type("Ours", (type("KubernetesPodOperator", (), {}),), {})()
    (gap,) = all_gaps(observe(lambda: None, operator=operator))
    assert "a pod" in gap.reason
    assert gap.hides_tables


CALLS = {
    "output": lambda: subprocess.run("cat; exit 3", shell=True, input=b"\xff", capture_output=True),
    "a missing program": lambda: subprocess.run(["no-such-program"]),
    "a missing folder": lambda: subprocess.run(["true"], cwd="/no/such/folder"),
    "a bad argument": lambda: subprocess.run(["echo", 1]),
    "a null byte": lambda: subprocess.run(["./a\0b"]),
    "no arguments": lambda: subprocess.run([]),
    "an iterator": lambda: subprocess.check_output(iter(["echo", "a"])),
    "a warning": lambda: subprocess.run(["true"], stdout=subprocess.PIPE, bufsize=1),
    "a timeout": lambda: subprocess.run(["sleep", "60"], timeout=0),
    "os.system": lambda: os.system(command="exit 2"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_behaves_as_without_us(call):
    outcomes = []

    def run():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = repr(call())
            except Exception as error:
                result = type(error)
        outcomes.append((result, [(str(one.message), one.filename) for one in caught]))

    run()
    seen = observe(run)
    assert outcomes[0] == outcomes[1]
    assert seen.gaps == []


@pytest.fixture(scope="module")
def python_task():
    seen = observe(lambda: subprocess.run([sys.executable, "-c", ""], check=True))
    return lambda **more: task(live={"observed": decode(encode(seen))}, **more)


def test_the_blind_spot_reaches_the_event(python_task):
    (gap,) = read_coverage(last(python_task())).gaps
    assert gap.hides_tables


def test_inlets_and_outlets_say_which_tables(python_task):
    outlets = {"facts": {"outlets": "[b]"}, "outputs": [table("dw.public.b")]}
    assert read_coverage(last(python_task(**outlets))).gaps[0].hides_tables
    outlets["facts"]["inlets"] = "[a]"
    (gap,) = read_coverage(last(python_task(**outlets, inputs=[table("dw.public.a")]))).gaps
    assert not gap.hides_tables


def test_a_program_that_reports_for_itself_is_no_blind_spot(python_task):
    spark = run_event(
        "app",
        "COMPLETE",
        run_facets={"parent": link("shop.load")},
        job_facets={"jobType": job_type("APPLICATION", "SPARK")},
    )
    assert read_coverage(last(task(kind="START"), spark, python_task())).gaps == ()
