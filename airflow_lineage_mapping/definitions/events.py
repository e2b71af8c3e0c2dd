"""Definitions as events, so that they reach the registry by the spool and the hub as all else does.

A source is anything that yields definitions. They travel in job events, as the facet
``lineageMapping_definitions``. The pipeline takes those in and delivers them to no catalog.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator

import msgspec

from airflow_lineage_mapping.definitions.inventory import Inventory, reconcile
from airflow_lineage_mapping.definitions.record import Definition
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Event, encode, job_facet
from airflow_lineage_mapping.event.facets import (
    OWN_PREFIX,
    event_header,
    with_header,
)
from airflow_lineage_mapping.event.masking import mask_event

log = logging.getLogger(__name__)

DEFINITIONS = f"{OWN_PREFIX}definitions"
_BYTES_IN_AN_EVENT = 256 * 1024


class _Facet(msgspec.Struct, omit_defaults=True):
    definitions: list[Definition] = []
    inventory: Inventory | None = None


def to_events(source: Iterable[Definition]) -> Iterator[Event]:
    """Valid events of a bounded size, with their secrets masked."""
    chunk: list[Definition] = []
    size = 0
    for definition in source:
        chunk.append(definition)
        size += len(encode(definition))
        if size >= _BYTES_IN_AN_EVENT:
            yield _event(_Facet(chunk))
            chunk, size = [], 0
    if chunk:
        yield _event(_Facet(chunk))


def inventory_events(inventory: Inventory) -> Iterator[Event]:
    return (_event(_Facet(inventory=part)) for part in inventory.split())


def absorb(event: Event, registry: Registry) -> bool:
    """Feed the registry if this is an event of definitions, and say whether it is."""
    if "run" in event or not (body := job_facet(event, DEFINITIONS)):
        return False
    try:
        carried = msgspec.convert(body, _Facet)
    except msgspec.ValidationError as error:
        log.error("Definitions from %s cannot be read: %s.", event["producer"], error)
        return True
    registry.prefetch((one.family, one.id) for one in carried.definitions)
    for definition in carried.definitions:
        registry.add(definition)
    if carried.inventory:
        reconcile(carried.inventory, registry)
    return True


def _event(carried: _Facet) -> Event:
    facets = {DEFINITIONS: with_header(DEFINITIONS, carried)}
    job = {"namespace": "lineage-mapping", "name": "definitions", "facets": facets}
    event = {**event_header("JobEvent"), "job": job}
    mask_event(event)
    return event
