"""Settings in, a checked Config out."""

from __future__ import annotations

import yaml
from pydantic import ValidationError

from airflow_lineage_mapping.config.model import Config
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.settings import Settings


def load_config(settings: Settings) -> Config:
    written = yaml.safe_load(settings.file.read_bytes()) if settings.file else None
    data = {**(written or {}), **settings.inline, "state_dir": settings.state_dir}
    if "destinations" not in data and not data.get("forward_to"):
        path = str(settings.state_dir / "events.jsonl")
        data["destinations"] = {"file": {"type": "file", "path": path}}
    try:
        return Config.model_validate(data, context={"base_dir": settings.base_dir})
    except ValidationError as error:
        raise UserError(Problem(str(error), "correct the configuration.")) from None
