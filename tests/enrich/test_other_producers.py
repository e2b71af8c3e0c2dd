"""SQL from dbt, Spark, BigQuery and operators that know some lineage themselves."""

import pytest

from airflow_lineage_mapping.event.access import facet
from tests.enrich.support import (
    COPY,
    EDGE,
    ORDERS,
    SNOWFLAKE,
    TOTALS,
    edges,
    job_type,
    last,
    live,
    names,
    table,
    without_use,
)
from tests.support.events import run_event


def foreign(integration, sql, inputs, outputs, **run_facets):
    job_facets = {"jobType": job_type("JOB", integration), "sql": {"query": sql}}
    return run_event(inputs=inputs, outputs=outputs, job_facets=job_facets, run_facets=run_facets)


MODEL = table("dw.mart.model", "gross id")
DOCUMENTED = table("dw.public.orders", "id")
BIGQUERY = [table("p.d.orders", "net", "bigquery")], [table("p.d.totals", "gross", "bigquery")]
PRODUCERS = {
    "dbt's SELECT fills its model by name, with columns that nobody documented": (
        foreign("DBT", "SELECT id, net AS gross FROM dw.public.orders", [DOCUMENTED], [MODEL]),
        {"dw.mart.model.id < dw.public.orders.id", "dw.mart.model.gross < dw.public.orders.net"},
    ),
    "dbt's documented columns do not expand a star": (
        foreign("DBT", "SELECT * FROM dw.public.orders", [DOCUMENTED], [MODEL]),
        set(),
    ),
    "dbt's documented names are folded as the database stores them": (
        foreign(
            "DBT",
            "SELECT id, net FROM db.s.orders",
            [table("db.s.orders", "id", SNOWFLAKE)],
            [table("db.s.model", "id", SNOWFLAKE)],
        ),
        {"DB.S.MODEL.ID < DB.S.ORDERS.ID", "DB.S.MODEL.NET < DB.S.ORDERS.NET"},
    ),
    "dbt's source need not be declared": (
        foreign("DBT", "SELECT id FROM dw.raw.a WHERE op <> 'delete'", [], [MODEL]),
        {"dw.mart.model.id < dw.raw.a.id"},
    ),
    "an incremental model may read itself": (
        foreign(
            "DBT",
            "SELECT id FROM dw.public.orders WHERE id > (SELECT max(id) FROM dw.mart.model)",
            [DOCUMENTED],
            [MODEL],
        ),
        {"dw.mart.model.id < dw.public.orders.id"},
    ),
    "BigQuery's destination table takes the SELECT": (
        foreign("AIRFLOW", "SELECT net AS gross FROM d.orders", *BIGQUERY, bigQueryJob={"a": 1}),
        {"p.d.totals.gross < p.d.orders.net"},
    ),
    "an engine's own edges are kept": (
        foreign("SPARK", COPY, [ORDERS], [TOTALS]),
        {"dw.public.totals.net < dw.public.orders.net"},
    ),
    "and so are an unknown producer's": (
        foreign("ACME", COPY, [ORDERS], [TOTALS]),
        {"dw.public.totals.net < dw.public.orders.net"},
    ),
    "an engine that gave none gets ours": (
        foreign("HIVE", COPY, [ORDERS], [table("dw.public.totals")]),
        {EDGE},
    ),
    "but only among its own datasets": (
        foreign("SPARK", COPY, [], [table("dw.public.totals")]),
        set(),
    ),
    "an unknown producer gets what it left out": (foreign("ACME", COPY, [ORDERS], []), {EDGE}),
}


@pytest.mark.parametrize(("event", "expected"), PRODUCERS.values(), ids=PRODUCERS)
def test_other_producers(event, expected):
    assert edges(last(event)) == expected


def test_bigquerys_own_tables_stay_although_the_sql_reads_a_view():
    sql = "INSERT INTO d.totals (gross) SELECT orders AS gross FROM d.a_view"
    made = last(foreign("AIRFLOW", sql, *BIGQUERY, bigQueryJob={"cached": False}))
    assert names(made, "inputs") == ["p.d.orders", "p.d.a_view"]


def test_column_lineage_that_an_operator_wrote_itself_is_kept():
    written = table("dw.public.totals", gross="dw.public.orders.tax")
    facet(written, "columnLineage")["fields"]["gross"]["transformationType"] = "MASKED"
    assert without_use(last(live(COPY, outputs=[written]))["outputs"]) == [written]
