FROM apache/airflow:3.4.1-python3.12

COPY --chown=airflow:root pyproject.toml README.md /tmp/source/
COPY --chown=airflow:root airflow_lineage_mapping /tmp/source/airflow_lineage_mapping
# Naming Airflow's version keeps pip from moving it. The providers are those that the DAGs use.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/tmp/source[airflow]" \
    apache-airflow-providers-postgres apache-airflow-providers-sqlite
