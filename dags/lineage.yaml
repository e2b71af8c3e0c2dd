# The configuration of the example DAGs. Every key is optional: with none, state is kept in
# $AIRFLOW_HOME/lineage and events go to events.jsonl there.
#
# Try a change with:  lineage-mapping --config dags/lineage.yaml check

# To send events to a catalog instead:
#
# destinations:
#   catalog:
#     type: http
#     url: http://localhost:5000/api/v1/lineage
#     profile: marquez

# S3, MongoDB and the common databases are built in. An in-house tool needs describing:
# its job "sales/nightly/summarise_orders" is a workspace, any number of folders, and a job.
technologies:
  Custom ETL:
    branches:
      job: {delimiter: /, hierarchy: [Workspace, {type: Folder, recursive: true}, Job]}

data_sources:
  sales-bucket: {technology: s3, endpoints: [mybigbucket.com]}
  analytics:
    technology: mongodb
    endpoints: ["analytics-db.company.com:27017", 10.0.0.7]
    namespace: mongodb://analytics-db.company.com:27017  # every endpoint is renamed to this
  etl: {technology: Custom ETL}
  shop: {technology: sqlite}
  scheduler: {technology: airflow, endpoints: [default]}  # Airflow's [openlineage] namespace

rules:
  - {scope: dataset, prefix: "s3://", technology: s3}  # the data source is found by host
  - {scope: dataset, prefix: "mongodb://", technology: mongodb}
  - {scope: job, exact: custom_etl_tool, technology: Custom ETL, data_source: etl}
  - {scope: dataset, prefix: "sqlite://", technology: sqlite, data_source: shop}
