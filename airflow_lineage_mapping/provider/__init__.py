"""All that touches Airflow."""
