"""Records of a task that are awkward to bring about with a real driver."""

from airflow_lineage_mapping.event.gap import read_coverage
from airflow_lineage_mapping.event.observation import (
    Connection,
    Declaration,
    Observation,
    Rows,
    Statement,
    Write,
)
from tests.enrich.support import edges, last, names
from tests.observe.support import last_event
from tests.support.events import WAREHOUSE


def connection(schema):
    return Connection("postgres", WAREHOUSE, "dw", (schema,))


def test_rows_that_pass_through_many_temporary_files_are_followed():
    files = [f"/tmp/chunk_{n}.csv" for n in range(60)]
    seen = Observation(
        [Statement("SELECT id FROM s", connection("public"), columns=("id",))],
        [0],
        reads=[Rows(("id",), 0), *(Rows(("id",), file=f, is_temporary=True) for f in files)],
        writes=[
            Write(("id",), file=file, is_temporary=file in files, reads_before=(n, n))
            for n, file in enumerate([*files, "/data/out.csv"], 1)
        ],
        watched=("sql", "rows"),
    )
    made = last(last_event(seen))
    assert (names(made, "inputs"), names(made, "outputs")) == (["dw.public.s"], ["/data/out.csv"])


def test_a_declared_name_that_two_search_paths_read_differently_is_a_gap():
    statements = [Statement("SELECT id FROM s", connection(schema)) for schema in ("eu", "us")]
    declared = Declaration("totals", {"k": (("eu.s", "id"),)})
    made = last(last_event(Observation(statements, [0, 1], declarations=[declared])))
    assert not edges(made)
    assert '"totals"' in read_coverage(made).gaps[0].reason
