"""What a task's event says of the branches that its SQL's template did not take."""

from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.observe.branches import skipped_names
from airflow_lineage_mapping.provider.context.task_sql import TaskSql
from tests.support.events import run_event

EITHER = "SELECT {% if full %} Volts {% else %} batch {% endif %} FROM t"
RAN = "SELECT batch FROM t"
NAMES = {
    "the other branch": (EITHER, ["Volts"]),
    "no branch": ("SELECT {{ column }}, other FROM t", []),
    "literals and comments": (RAN + "{%- if x %}, 'Ann' {# a #} /* b */ -- c\n{% endif %}", []),
    "a bare password": (
        RAN + "{% if x %}; ALTER USER t IDENTIFIED BY hunter2 {% endif %}",
        ["ALTER", "BY", "IDENTIFIED", "USER"],
    ),
}


@pytest.mark.parametrize(("template", "expected"), NAMES.values(), ids=NAMES)
def test_skipped_names(template, expected):
    assert skipped_names(template, RAN, "postgres") == expected


@pytest.mark.parametrize("is_mapped", [False, True])
def test_the_template_comes_from_the_dag(is_mapped, tmp_path):
    import airflow
    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator as Sql

    (tmp_path / "load.sql").write_text(EITHER)
    with airflow.DAG("d", schedule=None, template_searchpath=str(tmp_path)) as dag:
        if is_mapped:
            Sql.partial(task_id="t", sql="load.sql").expand(parameters=[{}])
        else:
            Sql(task_id="t", sql="load.sql").resolve_template_files()
    rendered = SimpleNamespace(task_id="t", sql=RAN, dag=dag, template_ext=Sql.template_ext)
    sql = TaskSql(SimpleNamespace(task=rendered), follows_another=False)
    assert sql.other_branches(run_event()) == {"skippedNames": ["Volts"]}
