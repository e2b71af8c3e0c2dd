"""Two DAGs and a job outside Airflow. Everything that only the payroll DAG knows says "secret".

orders, refunds -> sales -> report -> orders (a cycle);  sales -> secret_bonus;  report -> outside
"""

from tests.store.support import dag, event, made, task
from tests.support.events import dataset


def placed(name, *columns):
    levels = zip(("DATABASE", "SCHEMA", "TABLE"), name.split("."), strict=True)
    path = [{"type": type_, "name": part} for type_, part in levels]
    asset = {"technology": "postgres", "dataSource": "warehouse", "path": path}
    return dataset(name, columns=columns, lineageMapping_asset=asset)


def gap(message):
    errors = [{"errorMessage": message, "task": "CALL x()"}]
    return {"extractionError": {"totalTasks": 1, "failedTasks": 1, "errors": errors}}


def events():
    sales = made("sales", net="dw.raw.orders.amount", where=["dw.raw.refunds.order_id"])
    read = [placed("dw.raw.orders", "id", "amount"), placed("dw.raw.refunds")]
    about = {
        "sql": {"query": "INSERT INTO sales ..."},
        "ownership": {"owners": [{"name": "ann"}]},
        "tags": {"tags": [{"key": "tier", "value": "gold"}]},
        "documentation": {"description": "Loads sales."},
    }
    after = {
        "jobDependencies": {"upstream": [{"job": {"namespace": "airflow", "name": "shop.load"}}]}
    }
    of_payroll = {"name": "pay", "of": "secret_dag"}
    bonus = made("secret_bonus", secret_sum="sales.net sales.secret_rate")
    return [
        dag("START", 0),
        task("START", 1, inputs=read),
        task("COMPLETE", 11, inputs=read, outputs=[sales], job_facets=about),
        task("START", 12, name="sum"),
        task(
            "COMPLETE",
            13,
            name="sum",
            outputs=[made("report", total="sales.net")],
            run_facets=after,
        ),
        task(
            "COMPLETE", 14, "report>", outputs=read[:1], name="back", run_facets=gap("no columns")
        ),
        task("FAIL", 15, name="mail", run_facets={"errorMessage": {"message": "no \x1b[2J relay"}}),
        dag("FAIL", 16, load="success", mail="failed"),
        dag("START", 20, name="secret_dag", parent=task("START", 1)),
        task(
            "COMPLETE",
            21,
            inputs=[placed("dw.secret_schema.staff"), dataset("x", "secret://namespace")],
            outputs=[bonus],
            job_facets={"sql": {"query": "SELECT secret"}},
            run_facets=gap("secret gap"),
            **of_payroll,
        ),
        task(
            "FAIL",
            22,
            day=2,
            run_facets={"errorMessage": {"message": "secret"}} | gap("secret gap"),
            **of_payroll,
        ),
        event("secret_script", "COMPLETE", 30, "report>secret_outside"),
    ]
