"""The four suites of the corpus, judged by the corpus's own scorer."""

import pytest

from benchmarks.sql_scores import score

# How many cases must be exactly right.
TARGETS = {"dialects": 81, "random": 297, "tpch": 22, "tpcds": 99}


@pytest.mark.parametrize("suite", TARGETS)
def test_suite(suite, corpus):
    report = score("ours", corpus / "sql" / f"{suite}.jsonl")
    assert report["exact"] >= TARGETS[suite], report["failures"]
    assert report["precision"] > 0.99
    assert report["conditional_found"] >= 0.95 * report["conditional"]
    assert report["rows_found"] >= 0.95 * report["rows"]
