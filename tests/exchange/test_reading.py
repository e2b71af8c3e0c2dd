import base64
import bz2
import gzip
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_lineage_mapping.event.access import run_id
from airflow_lineage_mapping.ingest.files import json_values
from airflow_lineage_mapping.ingest.files.reader import MAX_BAD_IN_A_ROW, Reader
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.spool.log_fallback import to_log_lines
from tests.exchange.samples import lines, minimal, write, zipped
from tests.support.events import run_event

A, B, C = EVENTS = [run_event(name) for name in ("a", "bé", "c")]
JSONL = lines(*EVENTS)
PACKED = [line for event in EVENTS for line in to_log_lines(json.dumps(event).encode())]


def read(*paths, **options):
    problems = []
    reader = Reader(problems.append, lambda *_: None, lambda *_: None, **options)
    events = [event for event, _ in reader.events(paths)]
    names = [event["job"]["name"] for event in events]
    return SimpleNamespace(events=events, names=names, problems=problems)


def pretty(value):
    return json.dumps(value, indent=2).encode()


def compact(value):
    return json.dumps(value).encode()


LAYOUTS = {
    "JSON Lines": JSONL,
    "blank lines and CRLF": b"\r\n" + JSONL.replace(b"\n", b"\r\n\r\n"),
    "byte order marks of joined files": b"".join(b"\xef\xbb\xbf" + lines(e) for e in EVENTS),
    "an array on one line": compact(EVENTS),
    "a pretty array": pretty(EVENTS),
    "pretty documents in a row": b"\n".join(map(pretty, EVENTS)),
    "documents with nothing between": b"".join(map(compact, EVENTS)),
    "an array on each line": lines([A, B], [], [C]),
    "Matillion's pages": lines(
        {"page": 0, "size": 2, "results": [{"id": "1", "event": A}, {"id": "2", "event": B}]},
        {"page": 1, "size": 2, "results": [{"id": "3", "event": C}]},
    ),
    "a batch": compact({"events": EVENTS}),
    "gzip": gzip.compress(JSONL),
    "joined gzips": gzip.compress(lines(A)) + gzip.compress(lines(B, C)),
    "a zip with folders and clutter": zipped(
        {
            "x/10.json": pretty(C),
            "x/2.json": lines(B),
            "x/1.json": pretty(A),
            "README.md": b"# Events\n",
            "__MACOSX/x/._1.json": b"\0\5",
        }
    ),
    "an Airflow 2 log": "".join(
        f"[2027-01-02T10:00:00.000+0000] {{base.py:84}} INFO - hello\n"
        f"[2027-01-02T10:00:00.000+0000] {{transport.py:9}} WARNING - {line}\n"
        for line in PACKED
    ).encode(),
    "an Airflow 3 log": lines(
        *({"timestamp": "2027-01-02", "level": "info", "event": text} for text in ["hi", *PACKED])
    ),
    "a log from 0.1.0": b"".join(
        b"x LINEAGE_EVENT " + base64.b64encode(gzip.compress(compact(event))) + b"\n"
        for event in EVENTS
    ),
    "an Airflow 2 log from the API": compact({"content": str([("host", "\n".join(PACKED))])}),
    "an Airflow 3 log from the API": compact({"content": [{"event": text} for text in PACKED]}),
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_events_whatever_the_name(tmp_path, content):
    found = read(*write(tmp_path, {"events": content}))
    assert (found.events, found.problems) == (EVENTS, [])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("layout", ["JSON Lines", "an Airflow 2 log", "an Airflow 3 log"])
def test_another_encoding_is_reported_until_it_is_named(tmp_path, layout, encoding):
    write(tmp_path, {"attempt=1.log": LAYOUTS[layout].decode().encode(encoding)})
    (problem,) = read(tmp_path).problems
    assert "not UTF-8" in problem.cause
    assert "--encoding" in problem.fix
    found = read(tmp_path, encoding=encoding)
    assert (found.events, found.problems) == (EVENTS, [])


@pytest.mark.parametrize("name", ["a.log", "a.json", "a.csv"])
def test_a_wrong_encoding_is_reported(tmp_path, name):
    (problem,) = read(*write(tmp_path, {name: JSONL}), encoding="utf-16").problems
    assert "not UTF-16" in problem.cause


def test_a_csv_is_not_guessed_to_be_ansi(tmp_path):
    paths = write(tmp_path, {"a.csv": "Name\nCafé\n".encode("cp1252")})
    assert [(p.line, p.cause) for p in read(*paths).problems] == [(2, "This is not UTF-8 text.")]
    assert read(*paths, encoding="cp1252").problems == []


def test_stray_bytes_in_a_log_cost_no_event(tmp_path):
    found = read(
        *write(tmp_path, {"a.log": b"the task printed \xff\0\n" + LAYOUTS["an Airflow 2 log"]})
    )
    assert (found.events, found.problems) == (EVENTS, [])


def spoiled(content):
    return content.replace(b'"b\\u00e9"', b"oops")


def tarred(content):
    member = tarfile.TarInfo("events.json")
    member.size = len(content)
    return member.tobuf() + content


LINE_OF_B = len(pretty([A]).splitlines())
DAMAGE = {
    "a line cut short": (lines(A) + lines(B)[:90] + b"\n" + lines(C), "ac", 2, "not valid JSON"),
    "a line cut before a value": (lines(A) + b'{"a":\n' + lines(C), "ac", 2, "not valid JSON"),
    "a last line cut short": (lines(A, C) + lines(B)[:90], "ac", 3, "not valid JSON"),
    "a line of prose": (lines(A) + b"3 events follow\n" + lines(C), "ac", 2, "not valid JSON"),
    "a title": (b"My events\n" + lines(A, C), "ac", 1, "not valid JSON"),
    "an object that is no event": (lines(A, {"a": 1}, C), "ac", 2, 'no "job"'),
    "an object with content": (lines(A, {"content": "hello"}, C), "ac", 2, 'no "job"'),
    "a number in an array": (lines([A, 1, C]), "ac", 1, "this is a number"),
    "in a pretty array": (spoiled(pretty(EVENTS)), "ac", LINE_OF_B, "not valid JSON"),
    "in an array on one line": (spoiled(compact(EVENTS)), "ac", 1, "column"),
    "an array cut between events": (compact([A, C])[:-1], "ac", 1, "ends inside an array"),
    "Latin-1": (JSONL.decode().encode("latin-1"), "ac", 2, "not UTF-8"),
    "endless nesting": (lines(A) + b'{"a":' * 50_000 + b"\n" + lines(C), "ac", 2, "too deeply"),
    "a log line cut short": (
        f"x {PACKED[0]}\nx {PACKED[1][:61]}\nx {PACKED[2]}\n".encode(),
        "ac",
        2,
        "cannot be read",
    ),
    "a log line that Airflow masked": (
        f"x {PACKED[0]}\nx {PACKED[1][:62]}***{PACKED[1][64:]}\nx {PACKED[2]}\n".encode(),
        "ac",
        2,
        "Airflow masked",
    ),
    "a log without an event's second line": (
        "\n".join([PACKED[0], to_log_lines(Random(0).randbytes(5000))[0], PACKED[2]]).encode(),
        "ac",
        2,
        "a part of it is missing",
    ),
    "a gzip cut short": (gzip.compress(lines(A, C))[:-4], "ac", None, "cut short"),
    "a zip cut short": (zipped({"a.json": JSONL})[:-30], "", None, "cut short"),
    "a tar in a gzip": (gzip.compress(tarred(JSONL)), "", None, "with tar"),
    "a zip in a gzip": (gzip.compress(zipped({"e": JSONL})), "", None, "within an archive"),
    "bzip2": (bz2.compress(JSONL), "", None, "with bzip2"),
    "xz": (lzma.compress(JSONL), "", None, "with xz"),
    "prose": (b"Dear reader\n", "", None, "No events"),
}


@pytest.mark.parametrize(("content", "names", "line", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_damage_is_reported_once_and_the_rest_is_read(tmp_path, content, names, line, cause):
    found = read(*write(tmp_path, {"events": content}))
    (problem,) = found.problems
    assert found.names == list(names)
    assert (problem.file, problem.line) == (str(tmp_path / "events"), line)
    assert cause in problem.cause


def test_a_bad_member_is_named_inside_its_zip(tmp_path):
    found = read(*write(tmp_path, {"e.zip": zipped({"x/1.json": b"\n{", "x/2.json": lines(A)})}))
    assert found.names == ["a"]
    assert [(p.file, p.line) for p in found.problems] == [(f"{tmp_path}/e.zip/x/1.json", 2)]


def test_a_workbook_is_not_taken_for_a_zip_without_events(tmp_path):
    (problem,) = read(*write(tmp_path, {"m.xlsx": zipped({"xl/workbook.xml": b"<a/>"})})).problems
    assert "as CSV" in problem.fix


PADDING = gzip.compress(b" " * 2**22)


HOSTILE = {
    "a gzip of 40 GB": (lambda: PADDING * 10_000, "times its size"),
    "a zip of padding": (lambda: zipped({"a.json": b" " * 2**26}), "times its size"),
    "a zip of gzips": (lambda: zipped({"a.gz": PADDING}), "within an archive"),
    "bzip2": (lambda: zipped({"a.json": JSONL}, zipfile.ZIP_BZIP2), "deflate"),
    "nothing but bad events": (lambda: b"{}\n" * 10**6, "rest was not read"),
    "a value without end": (lambda: b'{"a": "' + b"x" * (2**26 + 1), "over 64 MB"),
}


@pytest.mark.parametrize(("make", "cause"), HOSTILE.values(), ids=HOSTILE)
def test_limits(tmp_path, make, cause):
    found = read(*write(tmp_path, {"bad": make(), "good": lines(A)}))
    assert found.names == ["a"]
    assert cause in found.problems[-1].cause
    assert len(found.problems) <= MAX_BAD_IN_A_ROW + 1


def test_an_array_is_never_held_whole(tmp_path):
    (path,) = write(tmp_path, {"e.json": compact([run_event() | {"pad": "x" * 20_000}] * 500)})
    tracemalloc.start()
    count = sum(1 for _ in Reader(pytest.fail, lambda *_: None, pytest.fail).events([path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500
    assert peak < path.stat().st_size / 5


def timed(job, kind, second):
    return run_event(job, kind, time=f"2027-01-02T10:00:{second:02}+00:00")


ORDERS = {
    "files go by time, not name": (
        [[timed("a", "COMPLETE", 2)], [timed("a", "START", 1)]],
        "a:START a:COMPLETE",
    ),
    "at one time, START comes first": (
        [[timed("a", "FAIL", 1)], [timed("a", "RUNNING", 1)], [timed("a", "START", 1)]],
        "a:START a:RUNNING a:FAIL",
    ),
    "two hosts' files interleave": (
        [
            [timed("a", "START", 1), timed("b", "COMPLETE", 4)],
            [timed("b", "START", 2), timed("a", "COMPLETE", 3)],
        ],
        "a:START b:START a:COMPLETE b:COMPLETE",
    ),
    "a file keeps its own order": (
        [[timed("query", "COMPLETE", 5), timed("a", "COMPLETE", 4)], [timed("a", "START", 1)]],
        "a:START query:COMPLETE a:COMPLETE",
    ),
    "zones count": (
        [[timed("a", "COMPLETE", 1)], [run_event("b", time="2027-01-02T11:00:00+02:00")]],
        "b:COMPLETE a:COMPLETE",
    ),
}


@pytest.mark.parametrize(("files", "expected"), ORDERS.values(), ids=ORDERS)
def test_order(tmp_path, files, expected):
    write(tmp_path, {f"{index}.json": lines(*events) for index, events in enumerate(files)})
    found = read(tmp_path).events
    assert " ".join(f"{e['job']['name']}:{e['eventType']}" for e in found) == expected


def test_a_spool_keeps_the_order_of_emission(tmp_path):
    spool = Spool(tmp_path)
    for event in (timed("query", "COMPLETE", 5), timed("task", "COMPLETE", 4)):
        spool.write(compact(event))
    (spool.folder / "unfinished.part").write_text("{")
    found = read(spool.folder)
    assert (found.names, found.problems) == (["query", "task"], [])


def hourly(kind, hour):
    return minimal(kind) | {"eventTime": f"2027-01-02T{hour:02}:00:00Z"}


PAIRINGS = {
    "inputs at the start, outputs at the end": (
        {"e": lines(minimal("START", target=None), minimal("COMPLETE", source=None))},
        [0, 0],
    ),
    "files whose names sort the wrong way": (
        {"complete.json": lines(minimal()), "start.json": lines(minimal("START", None, None))},
        [0, 0],
    ),
    "ends with other datasets are other runs": (
        {"e": lines(minimal(), minimal(source="other.csv"))},
        [0, 1],
    ),
    "each START begins a run": (
        {"e": lines(*map(hourly, ["START", "START", "FAIL", "START", "COMPLETE"], range(5)))},
        [0, 1, 1, 3, 3],
    ),
}


@pytest.mark.parametrize(("files", "expected"), PAIRINGS.values(), ids=PAIRINGS)
def test_events_without_a_run_pair_up(tmp_path, files, expected):
    paths = write(tmp_path, files)
    runs = list(map(run_id, read(*paths).events))
    assert [runs.index(run) for run in runs] == expected
    assert list(map(run_id, read(*paths).events)) == runs


SCALARS = st.none() | st.booleans() | st.integers() | st.text('a"\\{}[],\n\U0001f600', max_size=90)
OBJECTS = st.dictionaries(st.text("ab"), st.lists(SCALARS, max_size=9) | SCALARS, max_size=5)


@given(st.lists(OBJECTS), st.integers(1, 300), st.sampled_from([None, 2]))
def test_where_a_chunk_ends_makes_no_difference(values, chunk, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_CHUNK", chunk)
        stream = io.StringIO(json.dumps(values, indent=indent))
        assert [value for _, value in json_values.JsonValues(stream)] == values
