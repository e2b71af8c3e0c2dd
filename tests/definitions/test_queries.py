"""For engines that no test can reach: their queries are SQL, and give rows of the right width."""

import pytest
import sqlglot
from sqlalchemy.engine import make_url

from airflow_lineage_mapping.definitions.scan.database import namespace_of
from airflow_lineage_mapping.definitions.scan.engines import queries_of
from airflow_lineage_mapping.sql import dialect_for

WIDTHS = {"session": 2, "schemas": 1, "search_paths": 2, "relations": 7, "locations": 3}
WIDTHS |= {"views": 3, "columns": 5, "routines": 5, "triggers": 4, "formulas": 4, "built_ins": 1}


@pytest.mark.parametrize(
    "dialect", ["snowflake", "bigquery", "redshift", "databricks", "trino", "tsql", "oracle"]
)
def test_shape(dialect):
    queries = queries_of(dialect)
    assert {"session", "relations", "views", "columns"} <= queries.keys()
    for section, query in queries.items():
        if query.startswith("SHOW"):
            continue
        widths = {len(one.selects) for one in sqlglot.parse(query, read=dialect)}
        assert widths == {WIDTHS[section]}, section


NAMESPACES = {
    "postgresql+psycopg2://u:p@DW.example/dw": "postgres://dw.example:5432",
    "mariadb+pymysql://db.example:3307/shop": "mysql://db.example:3307",
    "mssql+pyodbc://mssql.example/SalesDW": "mssql://mssql.example:1433",
    "oracle+oracledb://oracle.example/?service_name=pdb": "oracle://oracle.example:1521",
    "snowflake://u:p@acme-xy123/DW/RAW": "snowflake://acme-xy123",
    "snowflake://u:p@xy12345/DW": "snowflake://xy12345.us-west-1.aws",
    "snowflake://u:p@xy12345.eu-central-1/DW": "snowflake://xy12345.eu-central-1.aws",
    "snowflake://u:p@xy12345.east-us-2.azure/DW": "snowflake://xy12345.east-us-2.azure",
    "snowflake://u:p@acme-xy123.snowflakecomputing.com:443/DW": "snowflake://acme-xy123",
    "bigquery://acme-lake": "bigquery",
    "databricks://token:t@dbc-1.example:443": "databricks://dbc-1.example",
    "trino://u@trino.example:8443/lake": "trino://trino.example:8443",
    "redshift://acme.c1a2.eu-west-1.redshift.amazonaws.com/dw": "redshift://acme.eu-west-1:5439",
}


@pytest.mark.parametrize(("url", "namespace"), NAMESPACES.items())
def test_a_url_has_the_namespace_of_airflows_events(url, namespace):
    assert namespace_of(dialect_for(url), make_url(url)) == namespace
