from airflow_lineage_mapping.cli import main

main()
