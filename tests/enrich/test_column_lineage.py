import pytest

from airflow_lineage_mapping.event.access import facet, identity, job_facet
from tests.enrich.support import (
    COPY,
    LIVE,
    ORDERS,
    Stage,
    body,
    edges,
    errors,
    job_type,
    last,
    live,
    names,
    table,
    task,
    without_use,
)
from tests.support.events import WAREHOUSE, dataset, facets, run_event

EDGE = "dw.public.totals.gross < dw.public.orders.net"
TOTALS = table("dw.public.totals", "id gross", net="dw.public.orders.net")
SELECT = "SELECT net FROM orders"
SNOWFLAKE, MYSQL, MSSQL = "snowflake://org-account", "mysql://db:3306", "mssql://db:1433"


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


def tables(text):
    return [table(f"dw.public.{name}") for name in text.split()]


UNREADABLE = "FROBNICATE old INTO archive ("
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


def test_a_partly_read_script_keeps_no_edge_of_the_parsers():
    archive = table("dw.public.archive", net="dw.public.orders.net")
    made = last(task(f"{COPY};\n{UNREADABLE}", inputs=[ORDERS], outputs=[archive, TOTALS]))
    assert edges(made) == {EDGE}
    report = body(made, "extractionError")
    assert (report["totalTasks"], report["failedTasks"]) == (2, 1)
    (error,) = report["errors"]
    assert (error["task"], error["taskNumber"]) == (UNREADABLE, 1)
    assert error["errorMessage"].startswith("line 2: ")


def test_the_parsers_complaint_goes_once_the_sql_is_understood():
    theirs = [{"errorMessage": "Expected", "task": COPY}, {"errorMessage": "No permission"}]
    stated = {"extractionError": {"totalTasks": 2, "failedTasks": 2, "errors": theirs}}
    assert errors(last(live(COPY, run_facets=stated))) == ["No permission"]


def test_errors_are_bounded():
    assert len(errors(last(live(";".join([UNREADABLE] * 300))))) <= 51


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


def test_without_a_namespace_the_gap_is_reported_whatever_other_events_showed():
    made = last(task(COPY, run=1, inputs=[ORDERS], outputs=[TOTALS]), task(COPY))
    assert (made["inputs"], made["outputs"]) == ([], [])
    assert errors(made) == [
        "The event does not say which database server holds orders, totals. "
        'Give this job a "namespace" under "sql_defaults".'
    ]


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


def test_a_job_event_gets_lineage_and_holds_its_own_errors(spec):
    event = task(f"{COPY}; {UNREADABLE}", inputs=[ORDERS], outputs=[TOTALS])
    del event["run"], event["eventType"]
    made = last(event)
    assert edges(made) == {EDGE}
    assert len(job_facet(made, "lineageMapping_enrichment")["errors"]) == 1
    spec.check(made)


def test_unknown_fields_and_the_sql_survive():
    output = {**TOTALS, "outputFacets": facets(outputStatistics={"rowCount": 2}), "extra": 1}
    event = task(COPY, inputs=[ORDERS], outputs=[output])
    made = last(event)
    assert {**without_use(made["outputs"])[0], "facets": None} == {**output, "facets": None}
    assert job_facet(made, "sql") == job_facet(event, "sql")


def test_an_event_that_crashed_the_relay_goes_on_unanalysed():
    event = task(COPY, inputs=[ORDERS], outputs=[TOTALS])
    made = Stage().one(event, analyse_sql=False)
    assert made["outputs"] == event["outputs"]
    assert "not analysed" in errors(made)[0]
    assert body(made, "lineageMapping_task")["taskId"] == "load"
