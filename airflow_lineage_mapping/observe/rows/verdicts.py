"""Compare the samples when the task has ended, and record the links that they bear out."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from itertools import repeat, starmap
from operator import is_not

from msgspec.structs import asdict

from airflow_lineage_mapping.event.column_edge import Basis
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import Link, Observation, Rows, Write
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.observe.rows import files, matching
from airflow_lineage_mapping.observe.rows.matching import Claim, Table
from airflow_lineage_mapping.observe.rows.sample import Sample
from airflow_lineage_mapping.observe.rows.tracker import MAX_STREAMS, RowTracker, Stream

#: After this much CPU time, equal values are no longer looked for, and those columns are gaps.
_MOST_SECONDS = 2.0
_TOO_MANY = Gap(
    f"The task read or wrote rows in more than {MAX_STREAMS} places. The rest were not followed.",
    "Split the task into several.",
)
_NO_ROWS = Table(Stream(Rows(), Sample(()), 0))


def record(tracker: RowTracker, recording: Recorder) -> None:
    reads = [Table(stream) for stream in list(tracker.reads.values())]
    deadline = time.thread_time() + _MOST_SECONDS
    recording.seen.reads = [read.stream.place for read in reads]
    for stream in list(tracker.writes.values()):
        if not stream.is_constant:
            recording.seen.writes.append(
                _verdict(stream, _possible_sources(stream, reads), deadline)
            )
    _drop_doubtful_names(recording.seen, reads)
    if tracker.overflowed:
        recording.add_gap(_TOO_MANY)


def _possible_sources(stream: Stream, reads: list[Table]) -> list[Table]:
    """What was read back from a file is no source of that file. The others keep their numbers."""
    file = stream.place.file
    return [
        _NO_ROWS if read.stream.was_written and read.stream.place.file == file else read
        for read in reads[: stream.reads_before[1]]
    ]


def _drop_doubtful_names(seen: Observation, reads: list[Table]) -> None:
    """The keys of a dict, and what looked like a header, may have been the user's data."""
    linked = {read for write in seen.writes for link in write.links for read, _ in link.sources}
    for number, read in enumerate(seen.reads):
        if read.statement is None and number not in linked:
            read.columns, read.entry = ("",) * len(read.columns), None
    named = [one for one in seen.writes if one.xcom or files.is_json(one.file or "")]
    names = {name for write in named for name in (*write.columns, write.entry) if name}
    names -= {name for read in reads for name in read.stream.place.columns}
    cells = (value for read in reads if names for row in read.kept for value in row[1])
    values = names.intersection(value for value in cells if type(value) is str)
    for write in named:
        is_no_table = write.incidental and not write.links
        write.columns = tuple("" if is_no_table or one in values else one for one in write.columns)
        write.entry = None if write.entry in values else write.entry


def _verdict(stream: Stream, reads: list[Table], deadline: float) -> Write:
    place, (first, last) = stream.place, stream.reads_before
    write = Write(**asdict(place), reads_before=(first, last), is_bulk=stream.sample.total > 1)
    if copied := _copied(stream, reads):
        width = len(place.columns) or max(reads[number].width for number in copied)
        write.columns = place.columns or ("",) * width
        write.links = [
            Link(n, ((read, n),), Basis.TRANSFER) for read in copied for n in range(width)
        ]
        return write
    written = Table(stream)
    claims = _claims(written, reads, deadline) if written.kept else []
    partly = []
    for column in range(written.width):
        if own := [claim for claim in claims if claim.column == column]:
            write.links += _links(own, reads, written)
            partly += [] if _is_explained(own, reads, written) else [column]
    write.partly = tuple(partly)
    return write


def _copied(stream: Stream, reads: list[Table]) -> list[int]:
    """The reads whose rows, or whose bytes, were passed on whole."""
    known = [number for number, read in enumerate(reads) if read.stream in stream.copy_of]
    alike = [n for n, read in enumerate(reads) if read.stream.digest == stream.digest != 0]
    # A file that this task wrote has the bytes of what it was written from, and is the nearer.
    nearest = [number for number in alike if reads[number].stream.place.file] or alike
    return known or (nearest if len(nearest) == 1 else [])


def _claims(written: Table, reads: list[Table], deadline: float) -> list[Claim]:
    sampled = [(number, read) for number, read in enumerate(reads) if read.kept]
    claims = [c for number, read in sampled for c in matching.same_rows(number, read, written)]

    def joined(number: int, read: Table, written: Table, columns: set[int]) -> Iterable[Claim]:
        driving = [reads[other] for other in {claim.source for claim in claims} - {number}]
        return [
            claim
            for other in driving
            if time.thread_time() < deadline
            for claim in matching.joined_values(number, read, other, written, columns)
        ]

    for find in (matching.same_values, matching.equal_values, joined):
        unexplained = {
            column
            for column in range(written.width)
            if not _is_explained([c for c in claims if c.column == column], reads, written)
        }
        for number, read in reversed(sampled):
            if unexplained and time.thread_time() < deadline:
                claims += find(number, read, written, unexplained)
        if time.thread_time() >= deadline:  # a rival may have been missed
            return [claim for claim in claims if claim.is_certain]
    handed_on = {claim.source for claim in claims if claim.is_certain}
    return [c for c in claims if not (c.source in handed_on and matching.is_renumbered(c, written))]


def _is_explained(claims: list[Claim], reads: list[Table], written: Table) -> bool:
    if not claims:
        return False
    values = written.cells[claims[0].column]
    if all(reads[claim.source].is_whole for claim in claims):
        explained = frozenset[int]().union(*(claim.rows for claim in claims))
        if len(explained) == len(values):
            return True
        values = written.column(claims[0].column)
        return all(value is None or at in explained for at, value in enumerate(values))
    weights = {(claim.source, claim.source_column): claim.weight for claim in claims}
    return sum(weights.values()) >= matching.ENOUGH * sum(map(is_not, values, repeat(None)))


def _links(claims: list[Claim], reads: list[Table], written: Table) -> Iterator[Link]:
    """Claims to different rows each hold, as in a union. Claims to the same rows are rivals."""
    column = claims[0].column
    certain = {(c.source, c.source_column): c for c in reversed(claims) if c.is_certain}
    for source, claim in certain.items():
        yield Link(column, (source,), claim.basis)
    taken = frozenset[int]().union(*(claim.rows for claim in certain.values()))
    open_ = [c for c in claims if (c.source, c.source_column) not in certain and c.rows - taken]
    groups = {_rivals(claim, open_, reads) for claim in open_}
    for sources in sorted(filter(None, groups)):
        # The task may have numbered the rows as it read them, and sorted or filtered them after.
        counted = [(written, column), *((reads[read], source) for read, source in sources)]
        yield Link(column, sources, Basis.EQUAL_ROWS, any(starmap(matching.is_counter, counted)))


def _rivals(claim: Claim, claims: list[Claim], reads: list[Table]) -> tuple[tuple[int, int], ...]:
    def overlaps(other: Claim) -> bool:
        is_whole = reads[claim.source].is_whole and reads[other.source].is_whole
        # Two samples of one set of rows may have no row in common.
        return not is_whole or not claim.rows.isdisjoint(other.rows)

    rivals = list(filter(overlaps, claims))
    rewritten = [one for one in rivals if reads[one.source].stream.was_written]
    if claim not in rewritten and claim.rows <= frozenset().union(*(one.rows for one in rewritten)):
        return ()  # its rows came by way of files, whose own claims count
    return tuple(sorted((one.source, one.source_column) for one in rewritten or rivals))
