"""The streams of rows that one task has read and written so far."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any
from weakref import WeakKeyDictionary

from airflow_lineage_mapping.event.observation import Rows
from airflow_lineage_mapping.observe.patching import Call, callers
from airflow_lineage_mapping.observe.recorder import Entry
from airflow_lineage_mapping.observe.rows.sample import Sample

MAX_STREAMS = 1000
#: Past this many sampled values, a new stream gets a small sample.
_CELL_BUDGET = 400_000
_SMALL = 0.02

Slots = tuple[tuple[int | str, ...], ...]


class Stream:
    """Rows on their way from, or to, one statement, file or XCom."""

    def __init__(self, place: Rows, sample: Sample, reads_before: int) -> None:
        self.place, self.sample = place, sample
        self.reads_before = [reads_before, reads_before]
        #: A read whose very rows were written here, column by column.
        self.copy_of: list[Stream] = []
        #: Where among a statement's parameters its values are.
        self.slots: tuple[int | str, ...] | None = None
        #: The values are literals, as SQL writes them.
        self.is_sql = False
        #: It is a file that the task itself wrote before.
        self.was_written = False
        #: The hash of the start of its bytes, for a file or a COPY. That of no bytes is 0.
        self.digest = 0
        #: Its values are a constant of the task's code.
        self.is_constant = False
        #: For a file: how many other streams there were when it was last filled.
        self.others_then: int | None = None


class Handover(threading.local):
    #: The rows that a hook was given, and turns into its parameters in order.
    rows: Sequence[Any] | None = None
    is_sampled = False
    #: Inside a library's reader or writer, whose own calls do not count.
    is_nested = False


class RowTracker:
    def __init__(self) -> None:
        self.reads: dict[object, Stream] = {}
        self.writes: dict[object, Stream] = {}
        self.handover = Handover()
        self.overflowed = False
        self.files_sampled = 0
        #: Files that were opened for writing, and are sampled once they are complete.
        self.unsampled: dict[str, Stream] = {}
        #: The task and key behind the one lazy sequence of Airflow 2. Empty if there are several.
        self.lazy_xcom: tuple[str, str] | tuple[()] | None = None
        #: Rows that are known to be headers.
        self.headers: set[tuple[str, ...]] = set()
        #: By the id of a reader that gives chunks: its file, and the call that made it.
        self.chunked: dict[int, tuple[str, Call]] = {}
        #: The rows of the frame that was written to each buffer in memory, which may be uploaded.
        self.buffered: WeakKeyDictionary[BytesIO, Sample] = WeakKeyDictionary()

    def read(self, key: object, place: Rows, keys: tuple[int | str, ...] = ()) -> Stream:
        return self.reads.get(key) or self._new(self.reads, key, place, keys)

    def write(self, key: object, place: Rows, keys: tuple[int | str, ...] = ()) -> Stream:
        stream = self.writes.get(key) or self._new(self.writes, key, place, keys)
        stream.reads_before[1] = len(self.reads)
        return stream

    def result(self, entry: Entry) -> Sample:
        if stream := self.reads.get(entry):
            return stream.sample
        return self.read(entry, Rows(entry.statement.columns, entry.place)).sample

    def parameters(self, entry: Entry, keys: tuple[int | str, ...]) -> Sample:
        return self._parameters(entry, keys).sample

    def sent(self, entry: Entry, slots: Slots, values: Any, sql: object, parameters: Any) -> None:
        """Sample what one call of ``execute`` wrote."""
        stream = self.writes.get(entry)
        if stream is None or entry.statement.count == 2:
            stream = self._parameters(entry, slots[0])
            stream.slots = slots[0] if stream.slots is None else stream.slots
            stream.is_sql = values is not parameters
            is_constant = stream.is_sql and _is_in_code(sql)
            stream.is_constant = is_constant and (stream.is_constant or entry.statement.count == 1)
        stream.reads_before[1] = len(self.reads)
        sample = stream.sample
        if not self.reads or (self.handover.rows is not None and self.took_over(sample)):
            return
        if len(slots) == 1 and slots[0] == stream.slots:
            sample.add_one(values)
        elif values is not None:
            sample.put(
                tuple([values[key] for key in slots[n]]) for n in sample.positions(len(slots))
            )

    def close_file(self, name: str) -> None:
        """The next use of this file starts new streams. The reads keep their numbers."""
        key = object()
        self.reads = {key if k == name else k: one for k, one in list(self.reads.items())}
        self.writes[key] = self.writes.pop(name)

    def new_sample(self, columns: tuple[str, ...], keys: tuple[int | str, ...] = ()) -> Sample:
        """A small one, once the task's samples have used up their budget."""
        every = () if self.overflowed else (*self.reads.values(), *self.writes.values())
        cells = sum(len(one.sample.kept) * len(one.sample.columns) for one in every)
        return Sample(columns, keys, _SMALL if self.overflowed or cells >= _CELL_BUDGET else 1)

    def batch(self, keys: tuple[int | str, ...]) -> Batch:
        return Batch(self, keys)

    def _parameters(self, entry: Entry, keys: tuple[int | str, ...]) -> Stream:
        in_order = keys == tuple(range(len(keys)))
        return self.write(entry, Rows(("",) * len(keys), entry.place), () if in_order else keys)

    def took_over(self, sample: Sample) -> bool:
        rows = self.handover.rows
        if not rows or sample.keys or len(rows[0]) != len(sample.columns):
            return False
        if not self.handover.is_sampled:
            self.handover.is_sampled = True
            sample.add(rows)
        return True

    def _new(
        self, streams: dict[object, Stream], key: object, place: Rows, keys: tuple[int | str, ...]
    ) -> Stream:
        if len(streams) >= MAX_STREAMS:
            self.overflowed = True
        stream = Stream(place, self.new_sample(place.columns, keys), len(self.reads))
        return streams.setdefault(key, stream) if len(streams) < MAX_STREAMS else stream


class Batch:
    """The rows of one ``executemany``. They count once the call has returned."""

    def __init__(self, tracker: RowTracker, keys: tuple[int | str, ...]) -> None:
        self._tracker, self._keys = tracker, keys
        self._rows: Sequence[Any] = ()
        self._streamed: Sample | None = None

    def watch(self, rows: Any) -> Any:
        """Gives what to pass to the driver."""
        if isinstance(rows, list | tuple) or type(rows).__name__ == "ndarray":
            self._rows = rows
        elif isinstance(rows, Iterator):
            in_order = self._keys == tuple(range(len(self._keys)))
            self._streamed = Sample(("",) * len(self._keys), () if in_order else self._keys)
            return self._streamed.tap(rows)
        return rows

    def sent(self, entry: Entry) -> None:
        tracker = self._tracker
        sample = tracker.parameters(entry, self._keys)
        if not tracker.reads or (tracker.handover.rows is not None and tracker.took_over(sample)):
            return
        if self._streamed:
            kept = self._streamed.kept
            sample.kept += [kept[position] for position in sample.positions(len(kept))]
        else:
            sample.add(self._rows)


def _is_in_code(sql: object) -> bool:
    return isinstance(sql, str) and any(
        sql == constant or (isinstance(constant, tuple) and sql in constant)
        for frame in callers()
        for constant in frame.f_code.co_consts
        if not isinstance(constant, bytes)
    )
