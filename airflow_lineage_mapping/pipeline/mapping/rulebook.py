"""The configuration, indexed so that a look-up takes no longer with thousands of entries.

Namespaces in the configuration are respelt as those of events are, so either spelling matches.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.config.endpoints import Claim, EndpointIndex, claims_of
from airflow_lineage_mapping.config.prefixes import PrefixIndex
from airflow_lineage_mapping.config.rules import Selector
from airflow_lineage_mapping.config.technologies import Scope, built_ins
from airflow_lineage_mapping.pipeline.mapping.addresses import (
    Address,
    hosts_of,
    parse_address,
    spell_prefix,
    without_credentials,
)
from airflow_lineage_mapping.pipeline.mapping.branches import Shapes
from airflow_lineage_mapping.sql import traits_of

T = TypeVar("T")


class Match(NamedTuple):
    """What an entry selects, respelt. Without a selector it is the empty prefix."""

    scope: Scope
    is_exact: bool
    text: str

    @classmethod
    def of(cls, selector: Selector) -> Match:
        if selector.exact:
            return cls(selector.scope, True, address_of(selector.scope, selector.exact).whole)
        prefix = selector.prefix or ""
        return cls(
            selector.scope, False, spell_prefix(prefix) if selector.scope == "dataset" else prefix
        )

    def __str__(self) -> str:
        return f"{'exact' if self.is_exact else 'prefix'} {without_credentials(self.text)}"


class Choice(NamedTuple):
    """A rule: the user's, which has a position in the file, or a built-in one."""

    label: str
    technology: str
    data_source: str | None = None
    branch: str | None = None
    position: int | None = None


@lru_cache(maxsize=256)
def address_of(scope: Scope, namespace: str) -> Address:
    """A job's namespace is read for its host, but never respelt."""
    if scope == "dataset":
        return parse_address(without_credentials(namespace))
    _, slashes, rest = without_credentials(namespace).partition("://")
    return Address(namespace, hosts=hosts_of(rest.partition("/")[0] if slashes else namespace))


class Selection(Generic[T]):
    """Values by what they select."""

    def __init__(self, entries: Iterable[tuple[Match, T]]) -> None:
        self._exact: dict[tuple[Scope, str], list[T]] = {}
        prefixes = []
        for match, value in entries:
            text = _comparable(match.scope, match.text)
            if match.is_exact:
                self._exact.setdefault((match.scope, text), []).append(value)
            else:
                prefixes.append((f"{match.scope} {text}", value))
        self._prefixes = PrefixIndex(prefixes)

    def matching(self, scope: Scope, address: Address) -> Iterator[T]:
        """Exact before prefix, longer before shorter, then as given."""
        text = _comparable(scope, address.whole)
        if address.path:
            yield from self._exact.get((scope, text), ())
        yield from self._exact.get((scope, _comparable(scope, address.base)), ())
        if scope == "dataset":
            # So that the prefixes "s3://bucket/" and "file://" find what they mean.
            text += "/" if ":" in text else ":///" if address.scheme else ""
        yield from self._prefixes.prefixes_of(f"{scope} {text}")


def _comparable(scope: Scope, text: str) -> str:
    """Where names are folded, a selector's database holds in whichever case it was written."""
    return text.lower() if scope == "dataset" and traits_of(text).stored_case else text


class Rulebook:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.rule_matches = [Match.of(rule) for rule in config.rules]
        self._rules = Selection(
            (match, Choice(str(match), str(rule.technology), rule.data_source, rule.branch, at))
            for at, (match, rule) in enumerate(zip(self.rule_matches, config.rules, strict=True))
        )
        self._built_in = Selection(_built_in_rules())
        self._integrations = {
            traits.integration: Choice(f"built-in integration {traits.integration}", name)
            for name, traits in built_ins().technologies.items()
            if traits.integration
        }
        self._endpoints = EndpointIndex(_claims(config))
        self._canonical = _by_canonical_namespace(config)
        self._shapes: dict[tuple[str, Scope, str | None], Shapes] = {}
        #: These give positions in the configuration's lists.
        self.rewrites = _positions(config.rewrites)
        self.exclusions = _positions(config.exclude)

    def rules(self, scope: Scope, address: Address, integration: str = "") -> Iterator[Choice]:
        """Every rule that matches, the winner first."""
        yield from self._rules.matching(scope, address)
        if integration in self._integrations:
            yield self._integrations[integration]
        yield from self._built_in.matching(scope, address)

    def claim(self, technology: str, address: Address, database: str) -> Claim | None:
        """The most specific endpoint of the technology or, failing that, of its kin."""
        traits = built_ins().technologies.get(technology)
        for name in (technology, *traits.kin) if traits else (technology,):
            claims = [
                claim
                for host, port in address.hosts
                # An Azure account is an endpoint with or without the container.
                for spelt in dict.fromkeys((host, host.rpartition("@")[2]))
                if (claim := self._endpoints.find(name, spelt.strip("[]"), port, database))
            ]
            if claims:
                return max(claims, key=lambda claim: claim.specificity)
        return None

    def owner(self, scope: Scope, address: Address, database: str) -> str | None:
        """The one data source that has this as its canonical namespace."""
        key = scope, address.whole
        return self._canonical.get((*key, database)) or self._canonical.get((*key, None))

    def shapes(self, technology: str, scope: Scope, branch: str | None = None) -> Shapes:
        key = technology, scope, branch
        if key not in self._shapes:
            model = self.config.technologies.get(technology) or built_ins().technologies[technology]
            self._shapes[key] = Shapes(model, scope, branch)
        return self._shapes[key]


def _positions(selectors: Sequence[Selector]) -> Selection[int]:
    return Selection((Match.of(selector), at) for at, selector in enumerate(selectors))


def _built_in_rules() -> Iterator[tuple[Match, Choice]]:
    for name, traits in built_ins().technologies.items():
        matches = [Match("job", False, prefix) for prefix in traits.job_prefixes]
        for form in traits.namespaces:
            start = form.partition("{")[0]
            start = start.partition("://")[0] + "://" * ("://" in start)
            matches.append(Match("dataset", ":" not in form, start))
        for match in dict.fromkeys(matches):
            yield match, Choice(f"built-in {match}", name)


def _claims(config: Config) -> Iterator[Claim]:
    claims = [
        claim
        for name, source in config.data_sources.items()
        for claim in claims_of(name, source.technology, source.endpoints)
    ]
    # An endpoint for a data source's own database also takes names that lack one, unless that
    # would leave them two homes.
    lacking = [
        claim._replace(database="")
        for claim in claims
        if claim.database == (config.data_sources[claim.source].database or "").lower()
    ]
    homes = Counter(claim[:3] for claim in lacking)
    return chain(claims, (claim for claim in lacking if homes[claim[:3]] == 1))


def _by_canonical_namespace(config: Config) -> dict[tuple[Scope, str, str | None], str | None]:
    of_jobs = {rule.data_source for rule in config.rules if rule.scope == "job"}
    owners: dict[tuple[Scope, str, str | None], str | None] = {}
    for name, source in config.data_sources.items():
        if source.namespace is None:
            continue
        scope: Scope = "job" if name in of_jobs else "dataset"
        namespace = address_of(scope, source.namespace).whole
        databases = {point.database and point.database.lower() for point in source.endpoints}
        for database in databases or {None}:
            key = scope, namespace, database
            owners[key] = None if key in owners else name
    return owners
