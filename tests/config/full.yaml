# Every section of lineage.yaml, written as people write it.
state_dir: /var/lib/lineage
store_url: ${LINEAGE_STORE_URL}        # default: SQLite in state_dir
# forward_to: {url: "https://hub.example.com/api/v1/lineage", auth: {conn_id: lineage_hub}}

destinations:
  catalog:
    type: http
    url: https://catalog.example.com/api/v1/lineage          # the whole endpoint
    auth: {header: Authorization, prefix: Bearer, conn_id: catalog}   # or key: ${CATALOG_KEY}
    profile: marquez
  archive: {type: file, path: /var/log/lineage/events.jsonl}
  bus: {type: openlineage, transport: {type: kafka, topic: lineage, config: {bootstrap.servers: "kafka:9092"}}}

technologies:
  Custom ETL:
    branches:
      job: {delimiter: /, hierarchy: [Workspace, {type: Folder, recursive: true}, Job]}

data_sources:
  sales-bucket: {technology: s3, endpoints: [mybigbucket.com]}
  analytics:
    technology: mongodb
    endpoints: ["analytics-db.company.com:27017", 10.0.0.7]
    namespace: mongodb://analytics-db.company.com:27017      # optional: every endpoint is renamed to this
  etl: {technology: Custom ETL}

rules:                                 # exact beats prefix, longer beats shorter, the user's beat the built-in
  - {scope: dataset, prefix: "s3://", technology: s3}        # no data_source: found by host
  - {scope: dataset, prefix: "mongodb://", technology: mongodb}
  - {scope: job, exact: custom_etl_tool, technology: Custom ETL, data_source: etl}

rewrites:                              # in order; a regular expression on the name
  - {scope: dataset, prefix: bigquery, name: '(.*)_\d{8}', to: '\1'}
exclude:
  - {scope: dataset, name: '.*\.tmp_.*'}
sql_defaults:
  - {job: 'legacy\..*', namespace: "postgres://dw:5432", database: dw, schema: public}
