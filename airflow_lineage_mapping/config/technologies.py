"""Technologies: how a system's names divide into assets. The built-in ones are data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from airflow_lineage_mapping.config.base import Invalid, Model, Text
from airflow_lineage_mapping.config.document import read_text

Scope = Literal["dataset", "job"]


class Level(Model):
    type: Text
    """What an asset at this level is called: Database, Folder, Job."""
    recursive: bool = False
    """The level occurs any number of times, or not at all, as folders do."""
    rest: bool = False
    """The last level takes the rest of the name, delimiters included."""


def _level(value: object) -> object:
    return {"type": value} if isinstance(value, str | int | float) else value


class Branch(Model):
    hierarchy: list[Annotated[Level, BeforeValidator(_level)]] = Field(min_length=1)
    """The types of a name's parts, outermost first."""
    delimiter: Text | None = Field(None, validate_default=True)
    """What stands between the parts. A branch of one level needs none."""
    prefix: str = ""
    """Text that every name starts with, and that is no asset."""
    scope: Scope | None = None
    """Use the branch only for datasets, or only for jobs."""

    @field_validator("hierarchy")
    @classmethod
    def _divides_one_way(cls, levels: list[Level]) -> list[Level]:
        if sum(level.recursive + level.rest for level in levels) > 1:
            raise Invalid(
                "more than one level is recursive or takes the rest, so a name could divide in "
                "several ways.",
                "keep one, or make a branch for each shape.",
            )
        if any(level.rest for level in levels[:-1]):
            raise Invalid("only the last level can take the rest.", 'use "recursive: true" here.')
        return levels

    @field_validator("delimiter")
    @classmethod
    def _given_if_needed(cls, delimiter: str | None, info: ValidationInfo) -> str | None:
        levels = info.data.get("hierarchy", [])
        if delimiter is None and (len(levels) > 1 or any(level.recursive for level in levels)):
            raise Invalid(
                "a hierarchy of several levels needs a delimiter.",
                'add one, such as delimiter: "/".',
            )
        return delimiter

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple(level.type for level in self.hierarchy)

    @cached_property
    def recursive_at(self) -> int | None:
        return next((at for at, level in enumerate(self.hierarchy) if level.recursive), None)


class Technology(Model):
    branches: dict[str, Branch] = Field(min_length=1)
    """The shapes that its names can have, such as table, procedure and file."""


class BuiltIn(Technology):
    aliases: list[str] = Field(default_factory=list)
    """Other names that a configuration may call it by, besides its schemes."""
    namespaces: list[str] = Field(default_factory=list)
    """The forms of its dataset namespaces, the standard's first. [This] is optional."""
    spellings: list[str] = Field(default_factory=list)
    """Schemes that certainly mean the first form's."""
    port: int | None = None
    """The one port that can be meant when none is given."""
    jdbc_port: int | None = None
    """The same for a JDBC URL, where other clients have other defaults."""
    domain: str = ""
    """An ending that the standard leaves off the host."""
    name_forms: dict[re.Pattern[str], str] = Field(default_factory=dict)
    """Other ways to write a dataset's name, each with what the standard has in its place."""
    files: Literal["keys", "paths"] | None = None
    """Its names are object keys (no leading slash) or paths (which keep theirs)."""
    kin: list[str] = Field(default_factory=list)
    """Technologies whose data sources may serve its namespaces too."""
    job_prefixes: list[str] = Field(default_factory=list)
    integration: str | None = None
    """How its jobs name it in their jobType facet."""


@dataclass(frozen=True)
class Scheme:
    """A scheme as the standard spells it, and the form of the namespaces that have it."""

    name: str
    form: str
    technology: str
    traits: BuiltIn

    @cached_property
    def ends_at_host(self) -> bool:
        """Whether a path after the host belongs in the name instead."""
        return "://" in self.form and "/" not in self.form.partition("://")[2]


class BuiltIns(Model):
    technologies: dict[str, BuiltIn]
    kinds: dict[str, dict[str, str]]

    @cached_property
    def schemes(self) -> dict[str, Scheme]:
        """By every spelling."""
        found: dict[str, Scheme] = {}
        for technology, traits in self.technologies.items():
            for form in traits.namespaces:
                if name := re.match(r"[\w+-]+(?=://|:\{|$)", form):
                    for spelling in (name[0], *traits.spellings):
                        found.setdefault(spelling, Scheme(name[0], form, technology, traits))
        return found

    @cached_property
    def names(self) -> dict[str, str]:
        """Each technology by all that it may be called, in lower case."""
        return {spelling: scheme.technology for spelling, scheme in self.schemes.items()} | {
            alias: name
            for name, traits in self.technologies.items()
            for alias in (name, *traits.aliases)
        }


@cache
def built_ins() -> BuiltIns:
    text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    return BuiltIns.model_validate(read_text(text))
