"""What could not be seen of a run, with the reason and the fix.

It travels as the run facet ``lineageMapping_coverage``, or the job's on an event without a run.
``coverage`` and ``impact`` are answered from it. Catalogs read the standard ``extractionError``.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from airflow_lineage_mapping.event.access import Event, facet, run_facet
from airflow_lineage_mapping.event.facets import COVERAGE, add_extraction_errors, with_header

_MOST_ERRORS = 50
_PRODUCERS_FIX = "Correct what the event's producer complains of, and run the job again."


class Gap(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    reason: str
    #: What a user can do about it, as a sentence. It must work when followed.
    fix: str
    #: The start of the statement or command that it concerns.
    statement: str | None = None
    #: The run may have used tables that its event does not list.
    hides_tables: bool = False
    #: The database server that holds those tables, if that much is known.
    namespace: str | None = None


class Coverage(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    gaps: tuple[Gap, ...] = ()
    #: The run is known to have touched no data: a sensor, say, or a task that we saw whole.
    moves_no_data: bool = False


def read_coverage(event: Event) -> Coverage:
    if body := facet(event.get("run") or event.get("job"), COVERAGE):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(body, Coverage)
    return Coverage()


def write_coverage(event: Event, coverage: Coverage) -> None:
    owner = event.get("run") or event["job"]
    owner.setdefault("facets", {})[COVERAGE] = with_header(COVERAGE, coverage)


def add_gaps(event: Event, gaps: Iterable[Gap]) -> None:
    """Add to the gaps that the event already has."""
    if every := tuple(dict.fromkeys((*read_coverage(event).gaps, *gaps))):
        write_coverage(event, Coverage(every))


def report_gap(event: Event, gap: Gap) -> None:
    """Add a gap, and tell catalogs of it too."""
    if "job" in event:
        add_gaps(event, [gap])
        add_extraction_errors(event, [{"errorMessage": gap.reason}])


def producers_gaps(event: Event) -> list[Gap]:
    """Its ``extractionError`` does not say what was missed, so it may be whole tables."""
    errors = run_facet(event, "extractionError").get("errors", ())[:_MOST_ERRORS]
    return [
        Gap(e["errorMessage"], _PRODUCERS_FIX, e.get("task"), hides_tables=True) for e in errors
    ]
