"""The plugin that Airflow loads by entry point."""

from airflow.plugins_manager import AirflowPlugin


class LineageMappingPlugin(AirflowPlugin):
    name = "lineage_mapping"
