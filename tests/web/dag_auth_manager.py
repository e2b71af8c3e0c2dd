"""Airflow 3's simple auth manager, except that a user named after a DAG may read only that DAG."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class DagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **question):
        if user.username in ("shop", "payroll") and details and details.id:
            return details.id == user.username
        return super().is_authorized_dag(user=user, details=details, **question)
