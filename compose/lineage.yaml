# The configuration that docker-compose.yaml gives Airflow.
destinations:
  marquez:
    type: http
    url: ${MARQUEZ_URL}/api/v1/lineage
    profile: marquez
  file: {type: file, path: "${AIRFLOW_HOME}/lineage/events.jsonl"}

technologies:
  Custom ETL:
    branches:
      job: {delimiter: /, hierarchy: [Workspace, {type: Folder, recursive: true}, Job]}

data_sources:
  # One warehouse, whether it is reached from a container or through its published port.
  warehouse:
    technology: postgres
    endpoints: [postgres, localhost, 127.0.0.1]
    namespace: postgres://warehouse:5432
  sales-bucket: {technology: s3, endpoints: [mybigbucket.com]}
  analytics:
    technology: mongodb
    endpoints: ["analytics-db.company.com:27017", 10.0.0.7]
    namespace: mongodb://analytics-db.company.com:27017
  etl: {technology: Custom ETL}

rules:
  - {scope: job, exact: custom_etl_tool, technology: Custom ETL, data_source: etl}
