"""What OpenMetadata's endpoint needs of an event."""

from __future__ import annotations

from airflow_lineage_mapping.delivery.profiles.outgoing_event import OutgoingEvent
from airflow_lineage_mapping.event.access import facet
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE

_KEYS = {"eventTime", "producer", "schemaURL", "eventType", "run", "job", "inputs", "outputs"}


def fit_request_model(outgoing: OutgoingEvent) -> None:
    """It refuses other keys, and version 1.12 looks for column lineage among output facets."""
    event = outgoing.event
    for key in event.keys() - _KEYS:
        del event[key]
    for output in event.get("outputs", ()):
        if lineage := facet(output, COLUMN_LINEAGE):
            output.setdefault("outputFacets", {})[COLUMN_LINEAGE] = lineage
