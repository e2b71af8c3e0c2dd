"""The JSON Schema of lineage.yaml, for editors: the model's, widened to how values are written."""

from __future__ import annotations

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from airflow_lineage_mapping.config.base import Model
from airflow_lineage_mapping.config.model import Config

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
# Editors have no use for these, and pydantic would show a default of 30s as "PT30S".
_DROPPED = ("title", "default", "discriminator", "format", "writeOnly")


def schema_text() -> str:
    schema = Config.model_json_schema()
    _describe(Model, {**schema["$defs"], "Config": schema}, {})
    schema = _widened(schema)
    del schema["required"]
    for name in ("Endpoint", "Level"):
        schema["$defs"][name]["type"] = ["object", "string"]
    schema["$defs"]["DataSource"]["properties"]["endpoints"]["type"] = ["array", "string", "null"]
    for section in schema["properties"].values():
        if section.get("type") in ("object", "array"):
            section["type"] = [section["type"], "null"]
    head = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "lineage.yaml",
        "type": ["object", "null"],
    }
    return json.dumps(schema | head, indent=2, sort_keys=True) + "\n"


def _describe(model: type[Model], schemas: dict[str, Any], inherited: dict[str, str]) -> None:
    """Add the docstring under each field. pydantic would read them all at every start."""
    [definition] = ast.parse(inspect.getsource(model)).body
    texts = dict(inherited)
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = text
    for name, key in schemas.get(model.__name__, {}).get("properties", {}).items():
        if name in texts:
            key["description"] = texts[name]
    for derived in model.__subclasses__():
        _describe(derived, schemas, texts)


def _widened(node: Any) -> Any:
    if isinstance(node, list):
        return [_widened(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {
        key: {name: _widened(inner) for name, inner in value.items()}
        if key in ("properties", "$defs")
        else _widened(value)
        for key, value in node.items()
        if key not in _DROPPED and not (key == "additionalProperties" and value is True)
    }
    # Older pydantic gives a constant an enum too, and wraps a reference that has a default.
    if "const" in schema:
        schema.pop("enum", None)
    for wrapped in schema.pop("allOf", ()):
        schema |= wrapped
    if schema.get("type") in ("boolean", "integer") or "enum" in schema:
        described = {"description": schema.pop("description")} if "description" in schema else {}
        return {**described, "anyOf": [schema, _VARIABLE]}
    if schema.get("type") == "string" and "const" not in schema:
        schema["type"] = ["string", "number"]
    return schema
