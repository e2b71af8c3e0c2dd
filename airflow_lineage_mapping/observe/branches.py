"""Find the names in those branches of a SQL template that a run did not take.

    SELECT {% if ds.endswith("-01") %} volts {% else %} batch {% endif %} FROM readings

A run on the second does not name ``volts``, yet the next month's first would fail without it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from airflow_lineage_mapping.definitions.dbt.jobs import NODE_FACET
from airflow_lineage_mapping.event.access import Json, facet
from airflow_lineage_mapping.event.facets import SKIPPED_NAMES
from airflow_lineage_mapping.event.masking import mask_text
from airflow_lineage_mapping.observe.templates import template_of
from airflow_lineage_mapping.sql import dialect_for

_BRANCH = re.compile(r"\{%[-+]?\s*(?:if|for)\b")
_JINJA = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_NAME = re.compile(r"(?<![\w$])[^\W\d][\w$]*")


def skipped_names(template: str, rendered: str, dialect: str) -> list[str]:
    """Each word of the template's own text that the SQL lacks, but for literals and secrets."""
    if not _BRANCH.search(template):
        return []
    used = set(_NAME.findall(template_of(rendered, dialect).text.lower()))
    bare = template_of(mask_text(_JINJA.sub(" ", template)), dialect).text
    return sorted({name for name in _NAME.findall(bare) if name.lower() not in used})


def note_skipped_names(job: Json, templates: Iterable[str | None]) -> None:
    """For a dbt job, whose ``sql`` facet has what these templates were compiled to."""
    if sql := facet(job, "sql"):
        text, dialect = "\n".join(filter(None, templates)), dialect_for(sql.get("dialect"))
        if names := skipped_names(text, sql["query"], dialect or ""):
            facet(job, NODE_FACET)[SKIPPED_NAMES] = names
