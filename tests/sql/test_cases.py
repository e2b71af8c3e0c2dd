import pytest

from tests.sql.support import answer_of, lineage, read_cases

CASES = {f"{name} [{dialect}]": (dialect, *case) for name, dialect, *case in read_cases()}


@pytest.mark.parametrize(("dialect", "sql", "expected"), CASES.values(), ids=CASES)
def test_lineage(dialect, sql, expected):
    result = lineage(sql, dialect)
    assert answer_of(result, with_rows=expected.rows is not None) == expected, result.problems
