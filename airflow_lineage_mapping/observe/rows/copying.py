"""PostgreSQL's COPY to and from the client."""

from __future__ import annotations

import io
import re
from typing import Any

from airflow_lineage_mapping.event.observation import Rows
from airflow_lineage_mapping.observe.copy_options import delimiter_of, has_header
from airflow_lineage_mapping.observe.recorder import Entry
from airflow_lineage_mapping.observe.rows import files, text
from airflow_lineage_mapping.observe.rows.sample import Sample
from airflow_lineage_mapping.observe.rows.tracker import RowTracker, Stream

_DIRECTION = re.compile(r"\b(?:(from)\s+stdin|to\s+stdout)\b(.*)", re.I | re.S)
#: Where the binary format has its first row's number of columns.
_WIDTH = slice(19, 21)


class Copy:
    def __init__(self, tracker: RowTracker, sql: str) -> None:
        found = _DIRECTION.search(sql)
        options = found[2] if found else ""
        self._tracker = tracker
        self._is_inward = bool(found and found[1])
        self._delimiter, self._header = delimiter_of(options), has_header(options)
        self._is_binary = "binary" in options.lower()
        self._data = bytearray()
        self._size = 0
        self._rows: Sample | None = None
        self._written_before = {one: one.sample.total for one in list(tracker.writes.values())}

    def add_bytes(self, data: Any) -> None:
        self._size += len(data)
        if len(self._data) < text.MOST_BYTES:
            part = data[: text.MOST_BYTES]
            self._data += part.encode(errors="replace") if isinstance(part, str) else part

    def add_row(self, row: Any) -> None:
        if row is not None:
            self._rows = self._rows or self._tracker.new_sample(("",) * len(row))
            self._rows.add_one(row)

    def through_file(self, entry: Entry, file: Any) -> None:
        """psycopg2 was given a file, and has read or written it."""
        if isinstance(file, io.StringIO | io.BytesIO):
            self.add_bytes(file.getvalue())
            self.ended(entry)
            return
        name = files.name_of(file)
        if name and not self._is_inward:
            file.flush()
        self.add_bytes(files.start_of(name) if name else b"")
        stream = self.ended(entry)
        if name and self._is_inward:
            stream.copy_of.append(files.reading(self._tracker, name, self._parsed()))
            stream.reads_before[1] = len(self._tracker.reads)
        elif name:
            files.writing(self._tracker, name, stream.place.columns).copy_of.append(stream)

    def ended(self, entry: Entry) -> Stream:
        parsed = text.Parsed(self._rows.columns) if self._rows else self._parsed()
        tracker, data = self._tracker, bytes(self._data[: text.MOST_BYTES])
        if self._is_inward:
            files.learn_header(tracker, data, parsed)
        stream = (tracker.write if self._is_inward else tracker.read)(
            entry, Rows(parsed.columns, entry.place)
        )
        if self._rows and not stream.sample.total:
            stream.sample = self._rows
        elif self._rows:
            stream.sample.put(
                self._rows.kept[n][1] for n in stream.sample.positions(len(self._rows.kept))
            )
        else:
            # The bytes vouch for one run of a statement only.
            is_first = entry.statement.count == 1 and not stream.sample.total
            stream.digest = hash(data) if is_first else 0
            files.add_start(stream.sample, parsed, len(data), self._size)
        if not self._is_inward and any(parsed.columns):
            entry.statement.columns = parsed.columns
        if not self._is_inward:  # its rows may have been written while it was under way
            for write in list(tracker.writes.values()):
                if self._written_before.get(write) != write.sample.total:
                    write.reads_before[1] = len(tracker.reads)
        return stream

    def _parsed(self) -> text.Parsed:
        if self._is_binary:
            return text.Parsed(("",) * max(int.from_bytes(self._data[_WIDTH], signed=True), 0))
        return text.delimited(bytes(self._data[: text.MOST_BYTES]), self._delimiter, self._header)
