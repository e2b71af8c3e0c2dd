"""A trigger that leaves only an XCom. On Airflow 2 the new run starts before it is written."""

import time

from airflow import __version__

if __version__.startswith("2."):
    from airflow import DAG
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator

    class Trigger(TriggerDagRunOperator):
        def execute(self, context):
            instance = context["task_instance"]
            push = instance.xcom_push

            def slowly(**xcom):
                time.sleep(1.5)
                push(**xcom)

            instance.xcom_push = slowly
            return super().execute(context)

    options = {}
else:
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
    from airflow.sdk import DAG

    options = {"openlineage_inject_parent_info": False}

with DAG("slow_trigger", schedule=None):
    Trigger(task_id="start", trigger_dag_id="one_copy", **options)
