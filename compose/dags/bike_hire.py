"""Loads a bike-hire warehouse on PostgreSQL. It runs once as soon as Airflow is up, then daily.

Nothing here mentions lineage: it all comes from the SQL. After a run, try

    lineage-mapping upstream district_days --column revenue
"""

from datetime import UTC, datetime

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

with DAG(
    "bike_hire",
    description="Builds the bike-hire marts from raw rides",
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    tags=["lineage-example", "warehouse"],
    default_args={"owner": "data-engineering", "conn_id": "warehouse"},
):
    # The temporary table is traced through, and the unqualified columns are found in the schemas.
    stage_rides = SQLExecuteQueryOperator(
        task_id="stage_rides",
        sql="""
            CREATE TEMPORARY TABLE finished AS SELECT * FROM raw.rides WHERE ended_at IS NOT NULL;

            DROP TABLE IF EXISTS staging.rides;
            CREATE TABLE staging.rides AS
            SELECT rider_id,
                   district,
                   started_at::date AS day,
                   extract(epoch FROM ended_at - started_at) / 60 AS minutes,
                   fare_cents / 100.0 AS fare
            FROM finished JOIN raw.stations USING (station_id);
        """,
    )

    # The column list is in another order than the table's.
    district_days = SQLExecuteQueryOperator(
        task_id="district_days",
        sql="""
            INSERT INTO mart.district_days (day, district, revenue, minutes)
            SELECT day, district, sum(fare), sum(minutes) FROM staging.rides GROUP BY day, district
            ON CONFLICT (district, day)
            DO UPDATE SET revenue = excluded.revenue, minutes = excluded.minutes
        """,
    )

    # email_hash is marked as masked. The bound parameter is no column, and no obstacle.
    rider_totals = SQLExecuteQueryOperator(
        task_id="rider_totals",
        parameters={"plan": "single"},
        sql="""
            MERGE INTO mart.rider_totals AS totals
            USING (
                SELECT r.rider_id, md5(r.email) AS email_hash, sum(s.fare) AS spent
                FROM raw.riders r JOIN staging.rides s ON s.rider_id = r.rider_id
                WHERE r.plan = %(plan)s
                GROUP BY r.rider_id, r.email
            ) AS fresh ON fresh.rider_id = totals.rider_id
            WHEN MATCHED THEN UPDATE SET spent = fresh.spent
            WHEN NOT MATCHED THEN INSERT (rider_id, email_hash, spent)
                VALUES (fresh.rider_id, fresh.email_hash, fresh.spent)
        """,
    )

    stage_rides >> [district_days, rider_totals]
