"""The top level of lineage.yaml."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator

from airflow_lineage_mapping.config.base import (
    ConfigPath,
    Duration,
    Invalid,
    Model,
    Pattern,
    Size,
    Text,
    Unknown,
)
from airflow_lineage_mapping.config.destinations import Destination, HttpEndpoint
from airflow_lineage_mapping.config.rules import DataSource, Exclusion, Rewrite, Rule, RuleTest
from airflow_lineage_mapping.config.technologies import Technology


def _store_url(url: str) -> str:
    if not re.match(r"(sqlite|postgres|postgresql)(\+\w+)?://", url):
        raise Invalid(
            "this is not a PostgreSQL or SQLite URL.",
            "write it like postgresql://user:${PASSWORD}@host/lineage.",
        )
    return url


def _dialect(name: str) -> str:
    from airflow_lineage_mapping.sql import DIALECTS, dialect_for

    if dialect_for(name) is None:
        raise Unknown("dialect", name, DIALECTS, f"use one of: {', '.join(DIALECTS)}")
    return name


def _token(token: SecretStr) -> SecretStr:
    if not token.get_secret_value().strip():
        raise Invalid("the token is empty.", "set it, or the variable that it names.")
    return token


def _roomy(size: int) -> int:
    # A bare 10 is surely not meant as bytes, and would delete every event at once.
    if size < 1000:
        raise Invalid("this is less than a kilobyte.", "add a unit, as in 10GB.")
    return size


class Relay(Model):
    autostart: bool = True
    """Start the relay when an event arrives. Turn it off to supervise `lineage-mapping relay`."""
    idle_timeout: Duration = timedelta(seconds=60)
    """How long a relay that started itself stays with nothing to do."""


class Hub(Model):
    token: Annotated[SecretStr, AfterValidator(_token)] | None = None
    """What clients of `lineage-mapping serve` must present. Write it as ${VARIABLE}."""
    allowed_hosts: list[Text] = Field(default_factory=list)
    """The host names that the hub is reached by."""


class Observe(Model):
    sql: bool = True
    """Record the statements that a task sends through a database driver."""
    rows: bool = True
    """Follow rows that a task reads and writes again, through Python, files and XCom."""
    commands: bool = True
    """Read the SQL of psql, mysql, sqlite3 and duckdb commands."""
    dbt: bool = True
    """Read the artifacts of the dbt runs that a task starts."""
    lookups: bool = True
    """When a task ends, ask PostgreSQL about its search path and the tables that it used."""


class SqlDefault(Model):
    job: Pattern
    """A regular expression that the job's whole name must match."""
    namespace: Text | None = None
    database: Text | None = None
    schema_: Text | None = Field(None, alias="schema")
    dialect: Annotated[Text, AfterValidator(_dialect)] | None = None


class TagRule(Model):
    tag: Text
    dataset: Pattern | None = None
    """A regular expression that the dataset's whole name must match, in any case."""
    column: Pattern | None = Field(None, validate_default=True)
    """The same for the column. Default: every column."""

    @field_validator("column")
    @classmethod
    def _narrows(cls, column: Pattern | None, info: ValidationInfo) -> Pattern | None:
        if column is None and info.data.get("dataset", "") is None:
            raise Invalid("this would tag everything.", 'add "dataset" or "column".')
        return column

    def covers(self, dataset: str) -> bool:
        return _matches(self.dataset, dataset)

    def covers_column(self, column: str) -> bool:
        return _matches(self.column, column)


def _matches(pattern: Pattern | None, name: str) -> bool:
    # Snowflake's EMAIL is as personal as PostgreSQL's email.
    return pattern is None or re.fullmatch(pattern.pattern, name, re.IGNORECASE) is not None


class Config(Model):
    state_dir: ConfigPath
    """A local folder for the spool and the store. Default: $AIRFLOW_HOME/lineage."""
    store_url: Annotated[Text, AfterValidator(_store_url)] | None = Field(None, repr=False)
    """Default: SQLite in state_dir."""
    forward_to: HttpEndpoint | None = None
    """A hub that processes and delivers this host's events."""
    destinations: dict[str, Destination] = Field(default_factory=dict)
    """Where events go. Default: events.jsonl in state_dir."""
    disposable: bool | None = None
    """The host's disk ends with the task, so the task waits for delivery. Default: by executor."""
    flush_timeout: Duration = timedelta(seconds=30)
    """The longest that a task on a disposable host waits."""
    relay: Relay = Field(default_factory=Relay)
    retention: Duration = timedelta(days=30)
    """How long delivered events stay in the store."""
    disk_limit: Annotated[Size, AfterValidator(_roomy)] = 10 * 1000**3
    """The store's size above which the oldest delivered events are deleted early."""
    hub: Hub = Field(default_factory=Hub)
    technologies: dict[str, Technology] = Field(default_factory=dict)
    """Your own technologies: how their names divide into assets."""
    data_sources: dict[str, DataSource] = Field(default_factory=dict)
    """Your databases, buckets and tools: where assets belong."""
    rules: list[Rule] = Field(default_factory=list)
    """Which technology and data source a namespace has."""
    rewrites: list[Rewrite] = Field(default_factory=list)
    """Changes to names, applied in order."""
    exclude: list[Exclusion] = Field(default_factory=list)
    """Datasets and jobs to drop."""
    tags: list[TagRule] = Field(default_factory=list)
    """Tags for columns. They follow a column's value downstream."""
    tests: list[RuleTest] = Field(default_factory=list)
    """What names must map to. `lineage-mapping check` runs them."""
    observe: Observe = Field(default_factory=Observe)
    """What is observed inside a task's process. Every part is on by default."""
    sql_defaults: list[SqlDefault] = Field(default_factory=list)
    """Where the SQL of jobs runs, for events that do not say."""
