"""The largest scripts that are promised are traced in full. Their speed is a benchmark's job."""

import pytest

from tests.sql.shapes import SHAPES

AT_FULL_SIZE = {"columns", "chained CTEs", "diamond CTEs", "UNION arms", "statements"}
AT_FULL_SIZE |= {"terms of one sum"}


@pytest.mark.extended
@pytest.mark.parametrize("name", SHAPES)
def test_a_large_script_has_all_its_edges(name):
    shape = SHAPES[name]
    size = shape.size if name in AT_FULL_SIZE else shape.size // 10
    result = shape.prepared(size)()
    assert (len(result.edges), result.problems) == (shape.edges(size), [])
    assert result.outputs
