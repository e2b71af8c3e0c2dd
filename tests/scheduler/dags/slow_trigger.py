"""Airflow 2's trigger on a busy machine: the new run starts before its id is in an XCom."""

import time

from airflow import DAG
from airflow.operators.trigger_dagrun import TriggerDagRunOperator


class SlowToRecord(TriggerDagRunOperator):
    def execute(self, context):
        instance = context["task_instance"]
        push = instance.xcom_push

        def slowly(**xcom):
            time.sleep(1.5)
            push(**xcom)

        instance.xcom_push = slowly
        return super().execute(context)


with DAG("slow_trigger", schedule=None):
    SlowToRecord(task_id="start", trigger_dag_id="one_copy")
