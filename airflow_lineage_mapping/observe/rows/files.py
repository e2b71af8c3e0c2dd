"""Files that a task opens by itself, as with ``open()`` and the csv module.

Python tells us of each. We read the start of a local file ourselves, so the task's own reading and
writing cost no more than before. A file counts as data by its ending.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lineage_mapping.event.observation import Rows
from airflow_lineage_mapping.event.vocabulary import (
    COMPRESSED_ENDINGS,
    DATA_ENDINGS,
    DELIMITED_ENDINGS,
    JSON_ENDINGS,
)
from airflow_lineage_mapping.observe.audit import on_event
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.observe.rows.sample import Sample
from airflow_lineage_mapping.observe.rows.tracker import RowTracker, Stream

if TYPE_CHECKING:
    from airflow_lineage_mapping.observe.rows.text import Parsed

_DELIMITED = (*DELIMITED_ENDINGS, ".psv", ".tab", ".dat", ".txt")
_OTHER = (".feather", ".arrow", ".pkl", ".pickle", ".xml")
_PACKED = (*COMPRESSED_ENDINGS, ".xz", ".zip", ".tar", ".tgz")
_ENDINGS = (*DATA_ENDINGS, *_DELIMITED, *_OTHER, *_PACKED, ".log")
_MOST_SAMPLED = 200
_UNFINISHED = (".tmp", ".part", ".partial", ".temp")
#: A file with one of these endings is as likely to hold settings, so it counts only with an edge.
_DOUBTFUL = (".txt", ".json", ".xml", ".dat", ".pkl", ".pickle", ".log")
_LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/", "/lib/python", "/proc/", "/usr/share/")
_SYSTEM_FOLDERS = ("/etc/", "/sys/", "/run/", "/var/run/", "/bin/", "/usr/bin/")


def install() -> None:
    on_event("open", _opening)
    on_event("os.rename", _renaming)


def name_of(file: Any) -> str | None:
    """The absolute path or the URI of a path, or of an open file."""
    if not isinstance(file, str | bytes | os.PathLike) and not hasattr(file, "protocol"):
        # Airflow's ObjectStoragePath wraps its files, and fsspec's know their own address.
        held = getattr(file, "__dict__", {})
        if "_path" in held and "_obj" in held:
            return name_of(held["_path"])
        file = getattr(file, "full_name", None) if "fs" in held else getattr(file, "name", None)
    if hasattr(file, "protocol"):
        file = str(file)
    if not isinstance(file, str | bytes | os.PathLike):
        return None
    name = os.fsdecode(file)
    if uri := re.match(r"([a-zA-Z][\w+.-]+)://(?:[^/@]*@(?![\w.]+windows\.net))?([^?]*)", name):
        if uri[1] not in ("file", "local"):
            return f"{uri[1]}://{uri[2]}"
        name = uri[2]
    if len(name) > 1000 or "\n" in name or name.startswith(("<", "/dev/")):
        return None
    return os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111


@contextmanager
def unobserved(tracker: RowTracker) -> Iterator[None]:
    before, tracker.handover.is_nested = tracker.handover.is_nested, True
    try:
        yield
    finally:
        tracker.handover.is_nested = before


def start_of(name: str) -> bytes:
    """Empty unless it is a plain local file: reading a pipe would take the task's data."""
    import gzip
    import io
    import zlib

    from airflow_lineage_mapping.observe.rows.text import MOST_BYTES

    with suppress(OSError, EOFError, zlib.error):
        if Path(name).is_file():
            # A path as bytes is how _opening knows that we are the ones who read.
            with open(os.fsencode(name), "rb") as file:  # noqa: PTH123
                data = file.read(MOST_BYTES)
            return gzip.open(io.BytesIO(data)).read(MOST_BYTES) if name.endswith(".gz") else data
    return b""


def reading(tracker: RowTracker, name: str, parsed: Parsed | None = None) -> Stream:
    """A file's one stream. Its columns are replaced by those that a later reader knows."""
    _sample_written(tracker, name)
    stream = tracker.read(name, Rows(file=name, incidental=parsed is None and _is_doubtful(name)))
    stream.was_written = name in tracker.writes
    if parsed and parsed.columns and parsed.columns != stream.place.columns:
        _describe(tracker, stream, parsed, 1, 1)
    return stream


def writing(
    tracker: RowTracker, name: str, columns: tuple[str, ...], *, appends: bool = False
) -> Stream:
    """For a writer that knows the file's columns, so that we need not read it."""
    tracker.unsampled.pop(name, None)
    stream = _filling(tracker, name, Rows(columns, file=name), appends=appends)
    if len(stream.place.columns) != len(columns):
        stream.sample = tracker.new_sample(columns)
    if len(stream.place.columns) != len(columns) or not any(stream.place.columns):
        stream.place.columns = stream.sample.columns = columns
    stream.place.incidental = False
    return stream


def _filling(tracker: RowTracker, name: str, place: Rows, *, appends: bool = False) -> Stream:
    """A loop may pass several tables through one file, and their rows must not be mixed.

    While a loop uses no new statement or file, its rounds are chunks, and share one stream.
    """

    def others() -> int:
        return sum(len(some) - (name in some) for some in (tracker.reads, tracker.writes))

    old, read = tracker.writes.get(name), tracker.reads.get(name)
    if old and old.others_then is not None and not appends:
        before, now = old.place.columns, place.columns
        is_other_table = any(before) and any(now) and before != now
        if not (read and read.was_written) or Path(name).is_dir():
            if is_other_table and not read:  # as another sheet is
                tracker.close_file(name)
        elif is_other_table or others() != old.others_then:
            # Only this task has seen what the file held, so that is traced through.
            old.place.file = read.place.file = f"{len(tracker.writes)}:{name}"
            old.place.is_temporary = read.place.is_temporary = True
            tracker.close_file(name)
    stream = tracker.write(name, place)
    stream.others_then = others()
    return stream


def learn_header(tracker: RowTracker, data: bytes, parsed: Parsed) -> None:
    """A COPY knows better than we guessed how the file with these bytes is laid out."""
    for stream in list(tracker.reads.values()):
        if stream.place.file and data and stream.digest == hash(data):
            reading(tracker, stream.place.file, parsed)


def add_start(sample: Sample, parsed: Parsed, size: int, whole_size: int) -> None:
    """Add the rows of a text's first ``size`` bytes, and count those that follow."""
    sample.add(parsed.rows)
    sample.total += int(len(parsed.rows) * (whole_size / max(size, 1) - 1))


def finish(tracker: RowTracker) -> None:
    for name in list(tracker.unsampled):
        _sample_written(tracker, name)
    for stream in (*tracker.writes.values(), *tracker.reads.values()):
        name = stream.place.file or ""
        if name in tracker.writes and name.startswith("/") and not Path(name).exists():
            stream.place.is_temporary = True


def _opening(recording: Recorder, args: tuple[Any, ...]) -> None:
    path, _, flags = args
    tracker = recording.rows
    if not (tracker and isinstance(path, str | os.PathLike)) or tracker.handover.is_nested:
        return
    text = str(path).lower()
    if not (_is_data(text) or _is_bare(text)) or any(folder in text for folder in _LIBRARY_FOLDERS):
        return
    if not (name := name_of(path)) or (_is_bare(name) and _is_systems(name)):
        return
    if flags & os.O_RDWR and not flags & (os.O_CREAT | os.O_TRUNC):
        return  # "r+" may mean either. PostgresHook uses it for COPY, which knows.
    if flags & (os.O_WRONLY | os.O_RDWR):
        place = Rows(file=name, incidental=_is_doubtful(text))
        tracker.unsampled[name] = tracker.write(name, place)
    elif Path(name).exists():
        sample_unless_known(tracker, reading(tracker, name), name)


def sample_unless_known(tracker: RowTracker, stream: Stream, name: str) -> None:
    if not stream.place.columns:
        _sample(tracker, stream, name)


def _is_data(name: str) -> bool:
    return name.endswith(_ENDINGS) or (
        name.endswith(_UNFINISHED) and _is_data(name.rpartition(".")[0])
    )


def is_json(name: str) -> bool:
    return _has_ending(name, JSON_ENDINGS)


def _has_ending(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().removesuffix(".gz").endswith(endings)


def _is_bare(name: str) -> bool:
    """Without an ending, as a temporary file is."""
    return "." not in name.rpartition("/")[2]


def _is_systems(name: str) -> bool:
    return name.startswith(_SYSTEM_FOLDERS) or "/." in name or Path(name).is_dir()


def _is_doubtful(name: str) -> bool:
    if name.endswith(_PACKED):
        return not name.rpartition(".")[0].endswith((*DATA_ENDINGS, *_DELIMITED, *_OTHER))
    return name.endswith(_DOUBTFUL) or _is_bare(name)


def _renaming(recording: Recorder, args: tuple[Any, ...]) -> None:
    """A file is often written under one name and then given its real one."""
    tracker, old, new = recording.rows, name_of(args[0]), name_of(args[1])
    if not (tracker and old and new) or (old not in tracker.writes and not _is_data(new.lower())):
        return
    if old in tracker.reads:  # it was only put away
        return
    if old in tracker.writes:
        tracker.writes[new] = stream = tracker.writes.pop(old)
        for one in list(tracker.writes.values()):
            one.place.file = new if one.place.file == old else one.place.file
        if tracker.unsampled.pop(old, None):
            tracker.unsampled[new] = stream
    elif tracker.reads:
        tracker.unsampled[new] = tracker.write(new, Rows(file=new, incidental=True))


def _sample_written(tracker: RowTracker, name: str) -> None:
    if opened := tracker.unsampled.pop(name, None):
        stream = _filling(tracker, name, Rows(file=name, incidental=opened.place.incidental))
        if tracker.reads:
            _sample(tracker, stream, name)
        for read in list(tracker.reads.values()) if stream.digest else ():
            if read.digest == stream.digest and read.place.statement is not None:
                stream.place.columns = read.place.columns


def _sample(tracker: RowTracker, stream: Stream, name: str) -> None:
    from airflow_lineage_mapping.observe.rows import text

    tracker.files_sampled += 1
    is_text = _has_ending(name, _DELIMITED) or is_json(name) or _is_bare(name)
    if is_text and tracker.files_sampled <= _MOST_SAMPLED and (data := start_of(name)):
        parsed = text.json_rows(data) if is_json(name) else text.delimited(data)
        if not any(parsed.columns) and parsed.rows and _is_header(tracker, tuple(parsed.rows[0])):
            parsed = text.Parsed(tuple(parsed.rows[0]), parsed.rows[1:])
        _describe(tracker, stream, parsed, len(data), max(Path(name).stat().st_size, len(data)))
        stream.digest = hash(data)


def _is_header(tracker: RowTracker, row: tuple[str, ...]) -> bool:
    names = {name for read in tracker.reads.values() for name in read.place.columns if name}
    return row in tracker.headers or names.issuperset(row)


def _describe(
    tracker: RowTracker, stream: Stream, parsed: Parsed, size: int, whole_size: int
) -> None:
    stream.place.columns = parsed.columns
    stream.sample = tracker.new_sample(parsed.columns)
    add_start(stream.sample, parsed, size, whole_size)


def header_of(name: str, width: int) -> tuple[str, ...]:
    """A delimited file's names for its columns, or only their positions."""
    from airflow_lineage_mapping.observe.rows import text

    columns = text.delimited(start_of(name)).columns
    return columns if len(columns) == width else ("",) * width


def has_header(tracker: RowTracker, name: str, delimiter: str) -> None:
    from airflow_lineage_mapping.observe.rows import text

    reading(tracker, name, text.delimited(start_of(name), delimiter, header=True))
