# Airflow with this provider, a PostgreSQL warehouse and Marquez, to try on one machine.
# The passwords are public, so every port is on loopback. See docs/compose.md.

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 12
  start_period: 3m

services:
  airflow:
    build:
      context: .
      dockerfile: compose/Dockerfile
    command: standalone
    environment:
      AIRFLOW__OPENLINEAGE__TRANSPORT: >-
        {"type": "airflow_lineage_mapping.transport.MappingTransport",
        "config": "/opt/airflow/config/lineage.yaml"}
      AIRFLOW__OPENLINEAGE__NAMESPACE: airflow
      AIRFLOW__CORE__EXECUTOR: LocalExecutor
      AIRFLOW__CORE__PARALLELISM: "4"
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:local-only@postgres:5432/airflow
      AIRFLOW_CONN_WAREHOUSE: postgres://etl:local-only@postgres:5432/warehouse
      MARQUEZ_URL: http://marquez:5000
    volumes:
      - airflow:/opt/airflow
      - ./compose/lineage.yaml:/opt/airflow/config/lineage.yaml:ro
      - ./compose/dags:/opt/airflow/dags/warehouse:ro
      - ./dags:/opt/airflow/dags/examples:ro
    ports:
      - 127.0.0.1:8080:8080
    # Not on Marquez: until it is up, events wait in the store.
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/monitor/health"]

  postgres:
    image: postgres:15.12
    environment:
      POSTGRES_PASSWORD: local-only
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./compose/initdb:/docker-entrypoint-initdb.d:ro
    ports:
      - 127.0.0.1:5433:5432
    healthcheck:
      <<: *health
      # Over TCP, which the image does not open until the seed has run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  marquez-db:
    image: postgres:14.17
    # Marquez's default configuration fixes all three.
    environment:
      POSTGRES_DB: marquez
      POSTGRES_USER: marquez
      POSTGRES_PASSWORD: marquez
    volumes:
      - marquez:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, marquez]

  marquez:
    image: marquezproject/marquez:0.51.1
    platform: linux/amd64
    environment:
      POSTGRES_HOST: marquez-db
      POSTGRES_PORT: "5432"
      MARQUEZ_PORT: "5000"
      MARQUEZ_ADMIN_PORT: "5001"
      SEARCH_ENABLED: "false"
    ports:
      # macOS keeps port 5000 for itself.
      - 127.0.0.1:5050:5000
    depends_on:
      marquez-db: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5000"]

  marquez-web:
    image: marquezproject/marquez-web:0.51.1
    platform: linux/amd64
    environment:
      MARQUEZ_HOST: marquez
      MARQUEZ_PORT: "5000"
      WEB_PORT: "3000"
      REACT_APP_ADVANCED_SEARCH: "false"
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      marquez: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/healthcheck"]

volumes:
  airflow:
  postgres:
  marquez:
