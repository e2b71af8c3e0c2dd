"""Settings in, a checked Config out; or a UserError with every problem, in the file's order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from airflow_lineage_mapping.collector import collector_paused
from airflow_lineage_mapping.config.destinations import default_destinations
from airflow_lineage_mapping.config.document import Document, key_label, read_document
from airflow_lineage_mapping.config.endpoints import claims_of, ties
from airflow_lineage_mapping.config.model import Config
from airflow_lineage_mapping.config.rules import DataSource
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.settings import Settings


def load_config(settings: Settings) -> Config:
    with collector_paused():
        document = read_document(settings)
        settings.require_content()
        return validate(document, settings)


def validate(document: Document, settings: Settings) -> Config:
    data = _with_defaults(document.data, settings)
    context = {**data, "base_dir": settings.base_dir}
    problems = list(document.problems)
    config = None
    try:
        config = Config.model_validate(data, context=context)
    except ValidationError as error:
        from airflow_lineage_mapping.config.messages import Translator

        problems += Translator(document, Config.model_json_schema()).problems(error)
    problems += _ties(document, config.data_sources if config else _readable_sources(context))
    if config and not problems and config.state_dir != settings.state_dir:
        cause = "tasks would read another path here."
        problems.append(document.problem(("state_dir",), cause, "put it in single quotes."))
    if problems or not config:
        raise UserError(*sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))
    return config


def _with_defaults(written: dict[str, Any], settings: Settings) -> dict[str, Any]:
    # A section whose entries are all commented out is as good as absent.
    data = {
        key: value
        for key, value in written.items()
        if value is not None or key not in Config.model_fields
    }
    if "state_dir" not in data:
        data["state_dir"] = str(settings.state_dir)
    if "destinations" not in data and "forward_to" not in data:
        folder = settings.state_dir if isinstance(data["state_dir"], str) else settings.base_dir
        data["destinations"] = default_destinations(folder)
    return data


def _readable_sources(context: dict[str, Any]) -> dict[str, DataSource]:
    """What can be made of the data sources of a file that has errors."""
    written = context.get("data_sources")
    sources = {}
    for name, source in written.items() if isinstance(written, dict) else ():
        with suppress(ValidationError, KeyError, TypeError):
            place = {"technology": source["technology"], "endpoints": source["endpoints"]}
            sources[name] = DataSource.model_validate(place, context=context)
    return sources


def _ties(document: Document, sources: dict[str, DataSource]) -> Iterator[Problem]:
    claims = (
        claim
        for name, source in sources.items()
        for claim in claims_of(name, source.technology, source.endpoints)
    )
    for first, second in ties(claims):
        other = key_label(("data_sources", first.source, "endpoints", first.position))
        yield document.problem(
            ("data_sources", second.source, "endpoints", second.position),
            f"this endpoint ties with {other}: an address can match both, and neither is more "
            "specific.",
            "add a port or a database to one of them, or join the two data sources.",
        )
