"""The edges of an Airflow task's own SQL."""

import pytest

from airflow_lineage_mapping.event.access import facet
from tests.enrich.support import (
    COPY,
    EDGE,
    LIVE,
    MYSQL,
    ORDERS,
    SNOWFLAKE,
    TOTALS,
    edges,
    last,
    live,
    table,
    task,
)
from tests.support.events import WAREHOUSE

SELECT = "SELECT net FROM orders"
MSSQL = "mssql://db:1433"


def parsed(sql, source, target, namespace=WAREHOUSE, **more):
    """``source`` and ``target`` are a table's name and then its columns."""
    sides = [[table(*f"{spec} ".split(" ", 1), namespace)] for spec in (source, target)]
    return task(sql, inputs=sides[0], outputs=sides[1], **more)


EDGES = {
    "the parser's edge, which ignores the column list, is replaced": (
        task(COPY, inputs=[ORDERS], outputs=[TOTALS]),
        {EDGE},
    ),
    "a failed run shows what it would have done": (live(COPY, "FAIL"), {EDGE}),
    "a star and positions come from the schema facets": (
        parsed("INSERT INTO b SELECT * FROM a", "dw.public.a x y", "dw.public.b p q"),
        {"dw.public.b.p < dw.public.a.x", "dw.public.b.q < dw.public.a.y"},
    ),
    "column counts that disagree give no edge": (
        parsed("INSERT INTO b SELECT * FROM a", "dw.public.a x y z", "dw.public.b p q"),
        set(),
    ),
    "context names the tables when the parser failed": (
        live(COPY + " WHERE net > %(floor)s"),
        {EDGE},
    ),
    "context holds the SQL when the event has none": (
        task(live={"sql": {**LIVE, "query": COPY}}),
        {EDGE},
    ),
    "an input shows the schema of an output that does not exist yet": (
        task("CREATE TABLE b AS SELECT x FROM a", "START", inputs=[table("dw.raw.a", "x")]),
        {"dw.raw.b.x < dw.raw.a.x"},
    ),
    "a qualified table shows no default schema": (
        task("CREATE TABLE b AS SELECT x FROM raw.a", "START", inputs=[table("dw.raw.a", "x")]),
        set(),
    ),
    "one table name in two schemas": (
        parsed("INSERT INTO a (x) SELECT y FROM raw.a", "dw.raw.a y", "dw.mart.a x"),
        {"dw.mart.a.x < dw.raw.a.y"},
    ),
    "tables that differ only in case": (
        task('CREATE TABLE "A" AS SELECT x FROM a', inputs=[table("dw.raw.a", "x")]),
        {"dw.raw.A.x < dw.raw.a.x"},
    ),
    "PostgreSQL folds what the parser left as written": (
        parsed("INSERT INTO Mart.B (X) SELECT Y FROM RAW.A", "dw.RAW.A", "dw.Mart.B"),
        {"dw.mart.b.x < dw.raw.a.y"},
    ),
    "Snowflake's names are upper case": (
        parsed(COPY, "DB.S.ORDERS NET", "DB.S.TOTALS GROSS", SNOWFLAKE),
        {"DB.S.TOTALS.GROSS < DB.S.ORDERS.NET"},
    ),
    "unless the event spells them otherwise": (
        parsed(COPY, "db.s.orders net", "db.s.totals gross", SNOWFLAKE),
        {"db.s.totals.gross < db.s.orders.net"},
    ),
    "SQL Server keeps the stored case": (
        parsed(COPY, "Shop.dbo.Orders Net", "Shop.dbo.Totals Gross", MSSQL),
        {"Shop.dbo.Totals.Gross < Shop.dbo.Orders.Net"},
    ),
    "SQL Server's db..table": (
        parsed(
            "INSERT INTO totals (gross) SELECT net FROM Old..orders",
            "Old.dbo.Orders Net",
            "Shop.dbo.Totals Gross",
            MSSQL,
        ),
        {"Shop.dbo.Totals.Gross < Old.dbo.Orders.Net"},
    ),
    "MySQL's names have two parts, and its dialect comes from the namespace": (
        parsed(COPY.replace("net", "`net`"), "shop.orders net", "shop.totals gross", MYSQL),
        {"shop.totals.gross < shop.orders.net"},
    ),
    "the parser's three-part names after MySQL's USE are corrected": (
        parsed(f"USE eu; {COPY}", "eu.shop.orders", "eu.shop.totals", MYSQL),
        {"eu.totals.gross < eu.orders.net"},
    ),
    "context replaces the parser's None for a schema": (
        parsed(
            COPY,
            "None.orders",
            "None.totals",
            MYSQL,
            live={"sql": {"namespace": MYSQL, "schema": "shop"}},
        ),
        {"shop.totals.gross < shop.orders.net"},
    ),
    "Oracle's names start with the service": (
        parsed(
            "INSERT INTO mart.totals (gross) SELECT net FROM sales.orders",
            "ORCL.SALES.ORDERS NET",
            "ORCL.MART.TOTALS GROSS",
            "oracle://db:1521",
        ),
        {"ORCL.MART.TOTALS.GROSS < ORCL.SALES.ORDERS.NET"},
    ),
    "the facet's dialect comes before the namespace's": (
        parsed(
            None,
            "dw.dbo.orders net",
            "dw.dbo.totals gross",
            "warehouse",
            job_facets={
                "sql": {"query": COPY.replace("net", "TOP 5 [net]"), "dialect": "mssql"},
            },
        ),
        {"dw.dbo.totals.gross < dw.dbo.orders.net"},
    ),
    "an outlet in another kind of database gives no namespace": (
        task(
            outputs=[table("dw.public.totals")], live={"sql": {"dialect": "sqlite", "query": COPY}}
        ),
        set(),
    ),
    "a check's SELECT does not fill its outlet": (
        live(SELECT, outputs=[table("dw.public.totals")], facts={"outlets": "[{'uri': 'x'}]"}),
        set(),
    ),
    "an operator's own lineage is not replaced by a guess from its SELECT": (
        live(SELECT, outputs=[table("dw.public.totals", gross="dw.public.orders.net")]),
        {EDGE},
    ),
    "a SELECT after a write fills nothing": (
        live(f"{COPY}; SELECT tax FROM orders", inputs=[ORDERS], outputs=[TOTALS]),
        {EDGE},
    ),
}


@pytest.mark.parametrize(("event", "expected"), EDGES.values(), ids=EDGES)
def test_edges(event, expected):
    assert edges(last(event)) == expected


def test_the_facet_has_kinds_masking_descriptions_and_whole_table_influences():
    sql = "INSERT INTO totals (id, gross) SELECT MD5(id), net FROM orders WHERE tax > 0"
    lineage = facet(last(live(sql))["outputs"][0], "columnLineage")

    def source(field, kind, subtype, masking=False, **more):
        how = {"type": kind, "subtype": subtype, "masking": masking, **more}
        return {
            "namespace": WAREHOUSE,
            "name": "dw.public.orders",
            "field": field,
            "transformations": [how],
        }

    assert lineage["fields"] == {
        "id": {
            "inputFields": [source("id", "DIRECT", "TRANSFORMATION", True, description="MD5(id)")]
        },
        "gross": {"inputFields": [source("net", "DIRECT", "IDENTITY")]},
    }
    (whole,) = lineage["dataset"]
    whole["transformations"][0].pop("description", None)
    assert whole == source("tax", "INDIRECT", "FILTER")


DEFAULT = {"job": r"shop\..*", "namespace": WAREHOUSE, "database": "old", "schema": "s"}
WITH_DEFAULTS = {
    "they name the tables": (task(COPY), DEFAULT, {EDGE.replace("dw.public", "old.s")}),
    "context comes first": (live(COPY), DEFAULT, {EDGE}),
    "and so do the event's datasets": (task(COPY, inputs=[ORDERS]), DEFAULT, {EDGE}),
    "the whole job name must match": (task(COPY), {**DEFAULT, "job": "shop"}, set()),
    "those of another server are ignored": (
        task(COPY, live={"sql": {"namespace": "postgres://eu:5432"}}),
        DEFAULT,
        set(),
    ),
}


@pytest.mark.parametrize(
    ("event", "default", "expected"), WITH_DEFAULTS.values(), ids=WITH_DEFAULTS
)
def test_sql_defaults(event, default, expected):
    assert edges(last(event, sql_defaults=[default])) == expected
