"""Send to OpenMetadata, whose answer says whether it made lineage of an event."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from airflow_lineage_mapping.delivery.failures import Unused
from airflow_lineage_mapping.delivery.senders.http_sender import HttpSender
from airflow_lineage_mapping.event.access import Event, decode
from airflow_lineage_mapping.event.observation import XCOM_NAMESPACE


def _joins_tables(event: Event) -> bool:
    sides = event.get("inputs", ()), event.get("outputs", ())
    return all(any(one["namespace"] != XCOM_NAMESPACE for one in side) for side in sides)


class _Answer(msgspec.Struct):
    edges: int = msgspec.field(name="lineageEdgesCreated")


class OpenMetadataSender(HttpSender):
    """It answers 200 also when it knew none of an event's tables. Say so in ``status``."""

    def _read_answer(self, body: bytes, answer: bytes) -> None:
        with suppress(msgspec.DecodeError):
            if decode(answer, type=_Answer).edges:
                return
            event = decode(body)
            if event.get("eventType") == "COMPLETE" and _joins_tables(event):
                raise Unused(
                    f'OpenMetadata took "{event["job"]["name"]}" but made no lineage of it. Its '
                    "tables must exist there, and their namespaces be mapped to services."
                )
