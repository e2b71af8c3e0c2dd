"""What a task was seen to do is traced again when a definition that it lacked arrives."""

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.column_edge import Basis
from airflow_lineage_mapping.event.gap import read_coverage
from airflow_lineage_mapping.event.observation import (
    Connection,
    Link,
    Observation,
    Rows,
    Statement,
    Trait,
    Write,
)
from tests.ingest.support import Warehouse, id_of, table, view
from tests.observe.support import last_event
from tests.support.events import WAREHOUSE

DW = Connection("postgres", WAREHOUSE, "dw", ("public",))
COPY = Observation(
    statements=[
        Statement("SELECT id, email FROM s", DW, columns=("id", "email")),
        Statement("INSERT INTO t VALUES (:_0, :_1)", DW),
    ],
    order=[0, 1],
    reads=[Rows(("id", "email"), statement=0)],
    writes=[
        Write(
            ("", ""),
            statement=1,
            links=[Link(n, ((0, n),), Basis.TRANSFER) for n in (0, 1)],
            reads_before=(1, 1),
        )
    ],
    watched=("sql", "rows"),
)


def test_a_scan_closes_the_gap_of_a_copy_by_position(tmp_path):
    dw = Warehouse(tmp_path)
    with dw.store:
        dw.take(last_event(COPY))
        [event] = dw.queued()
        assert read_coverage(event).gaps and not dw.edges()
        assert b"lineage_rows" not in encode(event) and b'"observed"' not in encode(event)
        dw.scan(table("t", "k contact"))
        assert dw.edges() == {"s.id>t.k", "s.email>t.contact"}
        assert not read_coverage(dw.queued()[0]).gaps


def test_a_scan_closes_the_gap_of_partitions_although_the_columns_were_known(tmp_path):
    traits = [("dw", "public", "s", Trait.PARTITIONED)]
    seen = Observation([Statement("INSERT INTO t (k) SELECT id FROM s", DW)], [0], traits=traits)
    dw = Warehouse(tmp_path)
    with dw.store:
        dw.run("make", "CREATE TABLE s (id int)")
        dw.take(last_event(seen))
        assert read_coverage(dw.queued()[1]).gaps
        dw.scan(table("s", "id"), table("s_1", "id", parent=id_of("s")))
        assert not read_coverage(dw.queued()[1]).gaps


def test_a_scan_closes_the_gap_of_a_view(tmp_path):
    seen = Observation(
        [Statement("INSERT INTO t (k) SELECT id FROM v", DW)],
        [0],
        traits=[("dw", "public", "v", Trait.VIEW)],
    )
    dw = Warehouse(tmp_path)
    with dw.store:
        dw.take(last_event(seen))
        assert read_coverage(dw.queued()[0]).gaps
        dw.scan(view("v", "id", "SELECT id FROM s"))
        [event] = [one for one in dw.queued() if one["job"]["name"] == "shop.load"]
        assert not read_coverage(event).gaps
