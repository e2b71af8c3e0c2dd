"""The model of lineage.yaml, its loading and its errors."""

from airflow_lineage_mapping.config.loading import load_config
from airflow_lineage_mapping.config.model import Config

__all__ = ["Config", "load_config"]
