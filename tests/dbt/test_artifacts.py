"""Which artifacts count as a task's own, and what comes of them. A script stands in for dbt."""

import json
import uuid

import pytest

from airflow_lineage_mapping.event.access import encode, run_facet
from airflow_lineage_mapping.event.column_edge import read_edges
from airflow_lineage_mapping.event.column_use import read_use
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.gap import read_coverage
from airflow_lineage_mapping.pipeline.stages import prepare
from tests.commands.support import all_gaps, bash
from tests.dbt.support import ends, sent
from tests.enrich.support import Stage, edges, job_type, link, names, table, task
from tests.support.events import WAREHOUSE, run_event

DBT = """#!/bin/sh
mkdir -p "${OUT:=$PROJECT/target}"
cp "$PROJECT/manifest" "$OUT/manifest.json"
sed "s|NOW|${NOW:-$(date -u +%FT%T.%6NZ)}|; s|LINE|${LINE:-dbt $*}|" "$PROJECT/results" \\
    > "$OUT/run_results.json"
"""
HOST, PORT = WAREHOUSE.removeprefix("postgres://").split(":")
PROFILES = f"""
shop:
  target: dev
  outputs:
    dev: {{type: postgres, host: laptop}}
    live: {{type: postgres, host: "{{{{ env_var('HOST') }}}}", port: {PORT}, password: marked}}
"""
STAGED = "select id, lower(mail) as mail from dw.raw.people where kind <> 'marked'"
EDGES = {"dw.bi.staged.id < dw.raw.people.id", "dw.bi.staged.mail < dw.raw.people.mail"}


def node(unique_id, sql=None, reads=(), **more):
    kind, _, *_, name = unique_id.split(".")
    place = {"database": "dw", "schema": "raw" if kind == "source" else "bi", "name": name}
    about = {"unique_id": unique_id, "resource_type": kind, "package_name": "shop", **place}
    return unique_id, {**about, "compiled_code": sql, "depends_on": {"nodes": list(reads)}, **more}


def metadata(kind, time="2027-01-02T09:00:00Z"):
    version = f"https://schemas.getdbt.com/dbt/{kind}/v12.json"
    stated = {"generated_at": time, "adapter_type": "postgres", "invocation_id": "now"}
    return {"dbt_schema_version": version, **stated}


@pytest.fixture
def manifest():
    mail = {"name": "mail", "description": "Login", "config": {"tags": ["pii"]}}
    nodes = [
        node(
            "model.shop.staged",
            STAGED,
            ["source.shop.raw.people"],
            columns={"mail": mail},
            meta={"owner": "ann"},
        ),
        node("model.shop.wide", "select * from dw.bi.staged", ["model.shop.staged"]),
        node(
            "test.shop.unique_id",
            "select id from dw.bi.staged group by id having count(*) > 1",
            ["model.shop.staged"],
            attached_node="model.shop.staged",
        ),
    ]
    sources = dict([node("source.shop.raw.people")])
    return {"metadata": metadata("manifest"), "nodes": dict(nodes), "sources": sources}


@pytest.fixture
def run(tmp_path, manifest):
    project = tmp_path / "shop"

    def run(script, statuses=None, **variables):
        results = [
            {
                "unique_id": name,
                "status": (statuses or {}).get(one["name"], "success"),
                "compiled_code": one["compiled_code"],
            }
            for name, one in manifest["nodes"].items()
        ]
        args = {"which": "build", "target": "live", "invocation_command": "LINE"}
        args["profiles_dir"] = str(project)
        content = {"metadata": metadata("run-results", "NOW"), "results": results, "args": args}
        files = {"bin/dbt": DBT, "bin/dbt-ol": DBT, "profiles.yml": PROFILES}
        files |= {"dbt_project.yml": "profile: shop", "manifest": json.dumps(manifest)}
        (project / "bin").mkdir(parents=True)
        for name, text in {**files, "results": json.dumps(content)}.items():
            (project / name).write_text(text)
            (project / name).chmod(0o755)
        variables = {"PROJECT": str(project), "HOST": HOST, **variables}
        return bash(f"PATH={project}/bin:$PATH; {script}", tmp_path, **variables)

    return run


def test_a_model_that_is_a_view_is_known_as_one(run, manifest):
    manifest["nodes"]["model.shop.wide"]["config"] = {"materialized": "view"}
    stage = Stage()
    stage.all(sent(run("cd shop && dbt build")))
    assert (
        stage.memory.definitions.relation(DatasetId.parse(WAREHOUSE, "dw.bi.wide")).kind == "view"
    )


def test_models_are_jobs_below_the_task(run, spec):
    events = sent(run("cd shop && dbt build"))
    assert b"marked" not in encode(events)
    stage = Stage()
    jobs = ends(enriched := stage.all(events))
    for event in enriched[:-1]:
        spec.check(event)
    assert list(jobs) == ["shop.dbt.staged", "shop.dbt.wide", "shop.dbt.staged.test", "shop.dbt"]
    staged, wide, test, own = jobs.values()
    assert run_facet(staged, "parent")["run"]["runId"] == own["run"]["runId"]
    assert uuid.UUID(staged["run"]["runId"]).version == 7
    assert edges(staged) == EDGES
    assert edges(wide) == {"dw.bi.wide.id < dw.bi.staged.id", "dw.bi.wide.mail < dw.bi.staged.mail"}
    assert read_use(test["inputs"][0], "inputFacets").named == ("id",)
    assert not any(read_coverage(event).gaps for event in jobs.values())
    assert read_coverage(own).moves_no_data
    assert staged["job"]["facets"]["ownership"]["owners"] == [{"name": "ann"}]
    known = stage.memory.definitions.relation(DatasetId.parse(WAREHOUSE, "dw.bi.staged"))
    described = [(one.name, one.description, one.tags) for one in known.columns]
    assert described == [("id", None, ()), ("mail", "Login", ("pii",))]


def test_a_blanked_literal_does_not_read_as_a_value(run, manifest):
    sql = """select "0 cents" / 100.0 + length('eur') as euros from dw.bi.staged"""
    manifest["nodes"]["model.shop.wide"]["compiled_code"] = sql
    wide = ends(Stage().all(sent(run("cd shop; dbt build"))))["shop.dbt.wide"]
    [edge] = read_edges(wide["outputs"][0])
    assert edge.expression == '"0 cents" / ? + LENGTH(?)'


def test_a_python_model_is_a_gap(run, manifest):
    manifest["nodes"]["model.shop.wide"]["language"] = "python"
    wide = ends(Stage().all(sent(run("cd shop && dbt build"))))["shop.dbt.wide"]
    assert ["Python" in gap.reason for gap in read_coverage(wide).gaps] == [True]


LOG = """{bar} 09:00:00.000000 | earlier {bar}
{head}Began compiling node model.shop.wide
{head}On model.shop.wide: select stale from dw.raw.old
{head}Began executing node model.shop.wide
{bar} 09:00:01.000000 | now {bar}
{head}Began compiling node model.shop.wide
{head}On model.shop.wide: BEGIN
{head}On model.shop.staged: create table dw.bi.staged__dbt_tmp (id int)
{head}On model.shop.wide: /* {{"app": "dbt"}} */
    select rate
    from dw.raw.rates where code = 'marked'
{head}SQL status: SELECT 1 in 0.001 seconds
{head}Began executing node model.shop.wide
{head}On model.shop.wide: create table dw.bi.wide__dbt_tmp (id int)
""".format(bar="=" * 30, head="\x1b[0m09:00:01.000000 [debug] [Thread-1 (]: ")


@pytest.mark.parametrize("has_log", [True, False])
def test_what_a_macro_asks_the_database(run, manifest, tmp_path, has_log):
    manifest["nodes"]["model.shop.wide"]["depends_on"]["macros"] = ["macro.shop.outer"]
    manifest["nodes"]["model.shop.staged"]["depends_on"]["macros"] = ["macro.dbt.columns"]
    manifest["macros"] = {
        "macro.shop.outer": {"depends_on": {"macros": ["macro.shop.rate"]}},
        "macro.shop.rate": {"macro_sql": "{{ run_query(sql) }}"},
        "macro.dbt.columns": {"package_name": "dbt", "macro_sql": "{% call statement('c') %}"},
    }
    (tmp_path / "shop/logs").mkdir(parents=True)
    (tmp_path / "shop/logs/dbt.log").write_text(LOG * has_log)
    events = sent(run("cd shop && dbt build"))
    assert b"marked" not in encode(events)
    staged, wide, _, own = ends(Stage().all(events)).values()
    assert not read_coverage(staged).gaps
    assert [gap.hides_tables for gap in read_coverage(wide).gaps] == [not has_log]
    used = {one["name"]: read_use(one, "inputFacets").named for one in own["inputs"]}
    assert used == ({"dw.raw.rates": ("code", "rate")} if has_log else {})
    assert not own["outputs"]


FOUND = {
    "--project-dir": "dbt --no-use-colors build --project-dir=shop -s test",
    "a folder inside the project": "cd shop/bin; dbt build",
    "variables": "OUT=$PROJECT/t DBT_TARGET_PATH=t DBT_PROJECT_DIR=shop dbt build",
    "an argument that only a run tells": "cd shop; dbt build --vars $(date +%F)",
}
LOST = {
    "results of an earlier run": "cd shop; NOW=2020-01-01T00:00:00Z dbt build",
    "results of another task": "cd shop; LINE='dbt build -s other' dbt build",
    "no results": "cd shop; OUT=elsewhere dbt build",
    "a host that only a run tells": "cd shop; HOST=$(hostname) dbt build",
    "a macro": "cd shop; dbt run-operation purge",
}


@pytest.mark.parametrize("script", FOUND.values(), ids=FOUND)
def test_finds_the_artifacts(script, run):
    assert edges(ends(Stage().all(sent(run(script))))["shop.dbt.staged"]) == EDGES


@pytest.mark.parametrize("script", LOST.values(), ids=LOST)
def test_without_its_own_artifacts_a_task_is_a_blind_spot(script, run):
    (event,) = Stage().all(sent(run(script)))
    assert [gap.hides_tables for gap in read_coverage(event).gaps] == [True]


def test_a_model_that_failed_or_was_skipped_does_not_complete(run):
    jobs = ends(sent(run("cd shop; dbt build", {"staged": "error", "wide": "skipped"})))
    assert jobs["shop.dbt.staged"]["eventType"] == "FAIL"
    assert "shop.dbt.wide" not in jobs


def test_an_incremental_model_reads_its_own_columns(run, manifest):
    newer = "select * from dw.bi.staged where id > (select max(id) from dw.bi.wide)"
    manifest["nodes"]["model.shop.wide"]["compiled_code"] = newer
    wide = ends(Stage().all(sent(run("cd shop; dbt build"))))["shop.dbt.wide"]
    assert (len(edges(wide)), read_coverage(wide).gaps) == (2, ())


def test_hooks_are_the_tasks_own_sql(run, manifest):
    texts = ["grant select on {{ this }} to {{ role }}", "delete from {{ this }}", "{{ audit() }}"]
    config = {"post-hook": [{"sql": text} for text in texts]}
    manifest["nodes"]["model.shop.wide"] |= {"config": config, "relation_name": "dw.bi.wide"}
    seen = run("cd shop; dbt build")
    assert [statement.sql for statement in seen.statements] == ["delete from dw.bi.wide"]
    assert [gap.namespace for gap in all_gaps(seen)] == [WAREHOUSE]


def test_what_dbt_ol_has_reported_is_not_repeated(run):
    reported = run_event(
        "dbt-run-shop",
        "COMPLETE",
        run_facets={"parent": link("shop.dbt")},
        job_facets={"jobType": job_type("JOB", "DBT")},
    )
    events = [task(kind="START", name="dbt"), reported, *sent(run("cd shop; dbt-ol build"))]
    jobs = ends(Stage().all(events))
    assert list(jobs) == ["dbt-run-shop", "shop.dbt"]
    assert all(read_coverage(event).moves_no_data for event in jobs.values())


def test_a_cosmos_task_for_one_model_is_that_models_job(run):
    seen = run("cd shop; dbt build", {"wide": "skipped", "unique_id": "skipped"})
    (event,) = Stage().all(sent(seen, outputs=[table("dw.bi.staged")]))
    assert (event["job"]["name"], edges(event)) == ("shop.dbt", EDGES)


def test_an_unobserved_cosmos_task_with_two_models_keeps_the_edges_of_both(corpus):
    lines = (corpus / "events/vendors/cosmos_two_models.jsonl").read_text().splitlines()
    events = Stage().all(prepare(json.loads(line)) for line in lines)
    event = ends(events)["case.t"]
    assert len(edges(event)) == 6
    assert len(names(event, "inputs")) == 3
    assert read_coverage(event).gaps


def test_import(cli, manifest, tmp_path):
    manifest["nodes"]["model.shop.staged"]["compiled_code"] = "select * from dw.raw.people"
    manifest["nodes"] = dict(reversed(manifest["nodes"].items()))
    columns = {name: {"name": name, "index": -len(name)} for name in ("id", "mail")}
    about = {"type": "BASE TABLE", "database": "dw", "schema": "raw", "name": "people"}
    sources = {"source.shop.raw.people": {"metadata": about, "columns": columns}}
    catalog = {"metadata": metadata("catalog"), "nodes": {}, "sources": sources}
    files = [tmp_path / "manifest.json", tmp_path / "catalog.json"]
    for file, content in zip(files, (manifest, catalog), strict=True):
        file.write_text("\ufeff" + json.dumps(content, indent=1))

    assert "--namespace" in cli("import", *files).err
    done = cli("import", *files, "--namespace", WAREHOUSE)
    assert (done.code, done.out.splitlines()[-1]) == (0, "dbt: 3 jobs and 1 sources.")
    assert "dw.raw.people.mail" in cli("upstream", "dw.bi.wide", "--column", "mail").out

    files[0].write_text(json.dumps(manifest)[:-20])
    cut_short = cli("import", files[0], "--namespace", WAREHOUSE)
    assert cut_short.code != 0
    assert "manifest cannot be read" in cut_short.err
