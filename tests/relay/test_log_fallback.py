"""An event comes back whole from a log's lines, or as a problem."""

from random import Random

from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.spool.log_fallback import MARKER, to_log_lines
from tests.support.events import found_in_log


def test_large_events_take_short_lines_that_may_mix_in_any_order():
    chance = Random(0)
    bodies = [chance.randbytes(chance.randrange(1, 100_000)) for _ in range(20)]
    lines = [line for body in bodies for line in to_log_lines(body)]
    chance.shuffle(lines)

    assert max(map(len, lines)) < 13_000
    assert sorted(found_in_log(lines)) == sorted(bodies)


def test_an_event_that_was_logged_twice_is_no_problem():
    body = Random(0).randbytes(10_000)
    assert found_in_log(to_log_lines(body) * 2) == [body, body]
    assert found_in_log(to_log_lines(body) + to_log_lines(body)[1:]) == [body]


def test_a_line_that_is_cut_or_masked_at_any_place_is_a_problem():
    [line] = to_log_lines(b'{"eventType": "START"}')
    for at in range(len(MARKER), len(line)):
        [cut] = found_in_log([line[:at]])
        [masked] = found_in_log([f"{line[:at]}***{line[at + 1 :]}"])
        assert "missing" in cut.cause
        assert "masked" in masked.cause


def test_any_missing_line_is_one_problem():
    lines = to_log_lines(Random(0).randbytes(10_000))
    assert len(lines) == 3
    for at in range(3):
        [found] = found_in_log(lines[:at] + lines[at + 1 :])
        assert isinstance(found, Problem)


def test_a_sentence_about_such_lines_is_no_event():
    assert found_in_log([f"{MARKER}lines", f"grep {MARKER}*.log", f"{MARKER}3 times"]) == []


def test_a_masked_marker_loses_no_event():
    [line] = to_log_lines(b"{}")
    assert found_in_log([line.replace("EVENT", "***")]) == [b"{}"]
