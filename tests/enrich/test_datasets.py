"""Which datasets an event lists once its SQL is traced, and what it says of them."""

import pytest

from airflow_lineage_mapping.event.access import facet, identity, job_facet
from tests.enrich.support import (
    COPY,
    LIVE,
    MYSQL,
    ORDERS,
    TOTALS,
    UNREADABLE,
    edges,
    errors,
    last,
    live,
    names,
    table,
    task,
    without_use,
)
from tests.support.events import WAREHOUSE, dataset, facets


def tables(text):
    return [table(f"dw.public.{name}") for name in text.split()]


# SQL, the parser's inputs and outputs, then ours.
DATASETS = {
    "a temporary table goes": (
        "CREATE TEMP TABLE t AS SELECT x FROM a; INSERT INTO b (x) SELECT x FROM t",
        "a t > t b",
        "a > b",
    ),
    "a table that the parser missed is added": (
        "WITH m AS (DELETE FROM a RETURNING x) INSERT INTO b (x) SELECT x FROM m",
        " > a b",
        "a > a b",
    ),
    "an alias taken for a table goes": ("UPDATE b SET x = s.x FROM a s", "a s > b", "a > b"),
    "datasets that the SQL does not explain stay": (
        "INSERT INTO b (x) SELECT x FROM a",
        "inlet > outlet",
        "inlet a > outlet b",
    ),
    "a statement that cannot be read keeps the parser's tables": (
        f"{UNREADABLE}; INSERT INTO b (x) SELECT x FROM a",
        "old a > archive b",
        "old a > archive b",
    ),
    "but not its temporary ones": (
        f"{UNREADABLE}; CREATE TEMP TABLE t AS SELECT x FROM a",
        "old a > archive t",
        "old a > archive",
    ),
    "a dropped table is an output": ("DROP TABLE a; DROP TABLE b", " > a", " > a b"),
}


@pytest.mark.parametrize(("sql", "given", "expected"), DATASETS.values(), ids=DATASETS)
def test_datasets(sql, given, expected):
    inputs, outputs = map(tables, given.split(">"))
    made = last(live(sql, inputs=inputs, outputs=outputs))
    found = " > ".join(" ".join(names(made, side)) for side in ("inputs", "outputs"))
    assert found.replace("dw.public.", "") == expected


def test_the_search_path_moves_the_parsers_tables():
    made = last(task(f"SET search_path TO mart; {COPY}", inputs=[ORDERS], outputs=[TOTALS]))
    assert names(made, "inputs") + names(made, "outputs") == ["dw.mart.orders", "dw.mart.totals"]


ON_THE_PATH = {
    "the schema that is known to hold it": ("mart, raw", "dw.raw.orders", ["dw.raw.orders"]),
    "the first, if the other is only public": ("raw, public", "dw.x.y", ["dw.raw.orders"]),
    "none, if it could be either": ("mart, raw", "dw.x.y", []),
}


@pytest.mark.parametrize(("path", "known", "expected"), ON_THE_PATH.values(), ids=ON_THE_PATH)
def test_a_table_that_is_read_through_a_search_path(path, known, expected):
    earlier = task(run=1, inputs=[table(known, "net"), table("dw.raw.totals", "gross")])
    made = last(earlier, live(f"SET search_path TO {path}; {COPY}", inputs=tables("orders")))
    assert names(made, "inputs") == expected
    assert (bool(edges(made)), not errors(made)) == (bool(expected),) * 2


def test_a_declared_outlet_stays_although_the_sql_only_reads_it():
    facts = {"outlets": "[{'uri': 'postgres://dw:5432/dw/public/orders'}]"}
    made = last(live(COPY, outputs=[ORDERS], facts=facts))
    assert names(made, "outputs") == ["dw.public.orders", "dw.public.totals"]


@pytest.mark.parametrize("namespace", [WAREHOUSE, MYSQL])
def test_a_transfer_keeps_its_output_of_the_same_name(namespace):
    output = table("copy.orders" if namespace == MYSQL else "dw.copy.orders", namespace=namespace)
    facts = {"operator_class": "GenericTransfer"}
    made = last(task("SELECT net FROM orders", inputs=[ORDERS], outputs=[output], facts=facts))
    assert (without_use(made["inputs"]), made["outputs"]) == ([ORDERS], [output])


ONLY_READS = (
    "SELECT net FROM orders WHERE action <> 'delete'",
    'WITH o AS (SELECT net, "update" FROM orders) SELECT net FROM o',
    "SELECT net FROM orders FOR UPDATE",
)


@pytest.mark.parametrize("sql", ONLY_READS)
def test_a_transfers_query_ran_at_its_source_whatever_words_it_holds(sql):
    output = table("copy.orders", namespace=MYSQL)
    facts = {"operator_class": "GenericTransfer"}
    made = last(task(sql, inputs=[ORDERS], outputs=[output], facts=facts))
    assert (without_use(made["inputs"]), made["outputs"]) == ([ORDERS], [output])


AZURE = "box@shop.dfs.core.windows.net"
FILES = {
    "COPY t FROM 's3://bucket/in/2027/' IAM_ROLE 'r'": ("redshift", "s3://bucket", "in/2027"),
    "UNLOAD ('SELECT a FROM t') TO 's3://bucket/out_'": ("redshift", "s3://bucket", "out_"),
    "COPY t FROM '/data/t.csv'": ("postgres", "file", "/data/t.csv"),
    "COPY INTO t FROM 'gcs://bucket'": ("snowflake", "gs://bucket", "/"),
    "COPY INTO t FROM 'azure://shop.blob.core.windows.net/box/a.csv?sig=x'": (
        "snowflake",
        f"wasbs://{AZURE}",
        "a.csv",
    ),
    "COPY INTO t FROM @landing/today": ("snowflake", "snowflake://db", "@DB.S.LANDING/today"),
    f"COPY INTO t FROM 'abfss://{AZURE}/in' FILEFORMAT = CSV": (
        "databricks",
        f"abfss://{AZURE}",
        "in",
    ),
    "LOAD DATA INPATH 'hdfs://me@nn:8020/in' INTO TABLE t": ("hive", "hdfs://nn:8020", "/in"),
}


@pytest.mark.parametrize(("sql", "expected"), FILES.items())
def test_files_are_named_as_the_standard_says(sql, expected):
    made = last(
        task(
            sql, live={"sql": {"namespace": f"{expected[0]}://db", "database": "DB", "schema": "S"}}
        )
    )
    (found,) = made["outputs" if sql.startswith("UNLOAD") else "inputs"]
    assert identity(found) == expected[1:]


def test_files_that_the_operator_named_are_not_listed_again():
    file = dataset("in/a.csv", "s3://bucket")
    context = {"sql": {**LIVE, "dialect": "redshift"}}
    assert last(task("COPY t FROM 's3://bucket/in/'", inputs=[file], live=context))["inputs"] == [
        file
    ]


def test_completed_ddl_describes_its_output():
    sql = "CREATE VIEW v AS SELECT net, tax AS vat FROM orders"
    start, end = (last(live(sql, kind))["outputs"][0] for kind in ("START", "COMPLETE"))
    assert facet(start, "datasetType")["datasetType"] == "VIEW"
    assert facet(start, "lifecycleStateChange") == facet(start, "schema") == {}
    assert facet(end, "lifecycleStateChange")["lifecycleStateChange"] == "CREATE"
    assert facet(end, "schema")["fields"] == [{"name": "net"}, {"name": "vat"}]


def test_unknown_fields_and_the_sql_survive():
    output = {**TOTALS, "outputFacets": facets(outputStatistics={"rowCount": 2}), "extra": 1}
    event = task(COPY, inputs=[ORDERS], outputs=[output])
    made = last(event)
    assert {**without_use(made["outputs"])[0], "facets": None} == {**output, "facets": None}
    assert job_facet(made, "sql") == job_facet(event, "sql")
