"""The top level of lineage.yaml."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from pydantic import Field, SecretStr

from airflow_lineage_mapping.config.base import ConfigPath, Duration, Model, Pattern, Size, Text


class Relay(Model):
    autostart: bool = True
    idle_timeout: Duration = timedelta(seconds=60)


class Hub(Model):
    token: SecretStr | None = None
    allowed_hosts: list[Text] = Field(default_factory=list)


class SqlDefault(Model):
    job: Pattern
    namespace: Text | None = None
    database: Text | None = None
    schema_: Text | None = Field(None, alias="schema")
    dialect: Text | None = None


class Config(Model):
    state_dir: ConfigPath
    store_url: Text | None = Field(None, repr=False)
    forward_to: Any = None
    destinations: dict[str, Any] = Field(default_factory=dict)
    disposable: bool | None = None
    flush_timeout: Duration = timedelta(seconds=30)
    relay: Relay = Relay()
    retention: Duration = timedelta(days=30)
    disk_limit: Size = 10 * 1000**3
    hub: Hub = Hub()
    technologies: dict[str, Any] = Field(default_factory=dict)
    data_sources: dict[str, Any] = Field(default_factory=dict)
    rules: list[Any] = Field(default_factory=list)
    rewrites: list[Any] = Field(default_factory=list)
    exclude: list[Any] = Field(default_factory=list)
    tests: list[Any] = Field(default_factory=list)
    sql_defaults: list[SqlDefault] = Field(default_factory=list)
