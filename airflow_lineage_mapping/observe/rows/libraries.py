"""The readers and writers of pandas, Polars, pyarrow and the csv module, and ObjectStoragePath.

They know a file's columns, and work on remote files too. Most open no file that Python hears of.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from io import BytesIO, TextIOWrapper
from typing import Any

from airflow_lineage_mapping.event.observation import Rows
from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.patching import Call, Function, Wrapper, after, wrap
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.observe.rows import files
from airflow_lineage_mapping.observe.rows.frames import add_frame, columns_of
from airflow_lineage_mapping.observe.rows.tracker import RowTracker

_SOURCES = ("filepath_or_buffer", "path", "path_or_buf", "io", "source", "input_file")
_TARGETS = ("path_or_buf", "path", "excel_writer", "file", "where", "output_file", "root_path")
_FORMATS = "csv parquet json excel"
_PANDAS_FORMATS = "feather orc pickle xml"


def install() -> None:
    when_imported("pandas", _pandas)
    when_imported("polars", _polars)
    when_imported("pyarrow.parquet", _arrow("read_table", "write_table write_to_dataset"))
    when_imported("pyarrow.csv", _arrow("read_csv open_csv", "write_csv"))
    when_imported("pyarrow.feather", _arrow("read_table read_feather", "write_feather"))
    when_imported("pyarrow.json", _arrow("read_json", ""))
    when_imported("pyarrow.orc", _arrow("read_table", "write_table"))
    when_imported("pyarrow.dataset", _arrow("dataset", ""))
    when_imported("csv", _csv)
    when_imported(
        "airflow.providers.amazon.aws.hooks.s3",
        lambda module: wrap(module.S3Hook, "_upload_file_obj", after(_uploaded)),
    )
    for name in ("airflow.sdk.io.path", "airflow.io.path"):
        when_imported(name, lambda module: wrap(module.ObjectStoragePath, "open", after(_opened)))


def _each(prefix: str, formats: str) -> str:
    return " ".join(prefix + name for name in formats.split())


def _pandas(module: Any) -> None:
    wrap(module, _each("read_", f"{_FORMATS} {_PANDAS_FORMATS} table fwf"), _outermost(_read))
    for owner in (module.DataFrame, module.core.generic.NDFrame):
        wrap(owner, _each("to_", f"{_FORMATS} {_PANDAS_FORMATS}"), _outermost(_wrote))
    reader = module.io.parsers.readers.TextFileReader
    wrap(reader, "read", after(_read_chunk))


def _polars(module: Any) -> None:
    formats = f"{_FORMATS} ndjson ipc avro"
    wrap(module, f"{_each('read_', formats)} {_each('scan_', formats)}", _outermost(_read))
    wrap(module.DataFrame, _each("write_", formats), _outermost(_wrote))
    wrap(module.LazyFrame, _each("sink_", formats), _outermost(_wrote))


def _arrow(readers: str, writers: str) -> Callable[[Any], None]:
    def patch(module: Any) -> None:
        wrap(module, readers, _outermost(_read))
        wrap(module, writers, _outermost(_wrote))
        if hasattr(module, "ParquetWriter"):
            wrap(module.ParquetWriter, "__init__", _outermost(lambda *_: None))
            wrap(module.ParquetWriter, "write_table", _outermost(_wrote_group))
            wrap(module.ParquetFile, "__init__", _outermost(_opened_parquet))
            wrap(module.ParquetFile, "read read_row_group read_row_groups", after(_read_chunk))
            wrap(module.ParquetFile, "iter_batches", _in_batches)

    return patch


def _outermost(observer: Callable[[RowTracker, Call, str], None]) -> Wrapper:
    """pandas writes Parquet through pyarrow, and both may open the file through Python."""

    def wrapper(original: Function) -> Function:
        def observed(*args: Any, **kwargs: Any) -> Any:
            recording = recorder.active
            if not (recording and (tracker := recording.rows)) or tracker.handover.is_nested:
                return original(*args, **kwargs)
            with files.unobserved(tracker):
                result = original(*args, **kwargs)
                with recording.guard():
                    observer(tracker, Call(args, kwargs, result), original.__name__)
            return result

        return observed

    return wrapper


def _read(tracker: RowTracker, call: Call, function: str) -> None:
    source = call.argument(0, *_SOURCES)
    for name in filter(None, map(files.name_of, source if isinstance(source, list) else [source])):
        if type(call.result).__name__ == "TextFileReader":
            tracker.chunked[id(call.result)] = name, call
        _add_read(tracker, name, call, None if isinstance(source, list) else call.result)


def _read_chunk(recording: Recorder, call: Call) -> None:
    tracker = recording.rows
    if (
        tracker
        and not tracker.handover.is_nested
        and (known := tracker.chunked.get(id(call.args[0])))
    ):
        _add_read(tracker, *known, call.result)


def _opened_parquet(tracker: RowTracker, call: Call, function: str) -> None:
    tracker.chunked.pop(id(call.args[0]), None)
    if name := files.name_of(call.argument(1, "source")):
        tracker.chunked[id(call.args[0])] = name, Call((), {})
        files.reading(tracker, name)


def _in_batches(original: Function) -> Function:
    def iter_batches(file: Any, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        note = after(_read_chunk)(lambda file, batch: batch)
        return (note(file, batch) for batch in original(file, *args, **kwargs))

    return iter_batches


def _add_read(tracker: RowTracker, name: str, call: Call, frame: Any) -> None:
    stream = files.reading(tracker, name)
    stream.place.incidental = False
    if columns_of(frame) and getattr(getattr(frame, "index", None), "name", None) is not None:
        frame = _with_index(frame)
    columns = columns_of(frame)
    if columns and _has_own_names(call.kwargs, columns):
        if _moves_columns(call.kwargs):  # so neither names nor places are the file's
            files.sample_unless_known(tracker, stream, name)
            return
        columns = files.header_of(name, len(columns)) if any(columns) else columns
    if columns and (columns != stream.place.columns or stream.digest):
        stream.place.columns, stream.sample = columns, tracker.new_sample(columns)
    add_frame(stream.sample, frame)


def _has_own_names(options: dict[str, Any], columns: tuple[str, ...]) -> bool:
    arrows = options.get("read_options")
    return (
        any(options.get(key) is not None for key in ("names", "new_columns"))
        or options.get("has_header") is False
        or not any(columns)
        or any(getattr(arrows, key, None) for key in ("column_names", "autogenerate_column_names"))
    )


def _moves_columns(options: dict[str, Any]) -> bool:
    return (
        any(options.get(key) is not None for key in ("usecols", "columns"))
        or options.get("index_col") not in (None, 0)
        or bool(getattr(options.get("convert_options"), "include_columns", None))
    )


def _wrote(tracker: RowTracker, call: Call, function: str) -> None:
    frame, options = call.argument(0, "table", "data", "df"), call.kwargs
    target = call.argument(1, *_TARGETS)
    buffer = _buffer_behind(target)
    if not (name := None if buffer else files.name_of(target)) and buffer is None:
        return
    header = options.get("header", options.get("include_header", True))
    has_no_header = header is False or header is None
    if function.startswith("to_") and columns_of(frame):
        if options.get("columns") is not None:
            frame = frame[list(options["columns"])]
        # Where columns go by their places, an index without a name takes the first.
        known = tracker.writes.get(name)
        by_place = has_no_header and not (known and any(known.place.columns))
        by_place &= bool(options.get("index", True))
        if options.get("index") is not False and (by_place or any(frame.index.names)):
            frame = _with_index(frame)
    columns = columns_of(frame)
    if isinstance(header, list | tuple):
        columns = tuple(map(str, header))
    elif has_no_header:
        columns = files.header_of(name, len(columns)) if name else ("",) * len(columns)
    if name:
        appends = "a" in str(options.get("mode") or getattr(target, "mode", ""))
        add_frame(files.writing(tracker, name, columns, appends=appends).sample, frame)
    elif buffer:
        add_frame(tracker.buffered.setdefault(buffer, tracker.new_sample(columns)), frame)


def _buffer_behind(target: Any) -> BytesIO | None:
    if isinstance(target, TextIOWrapper):
        target = target.buffer
    if type(target).__name__ == "GzipFile":
        target = target.fileobj
    return target if isinstance(target, BytesIO) else None


def _uploaded(recording: Recorder, call: Call) -> None:
    """S3Hook sends each buffer through one method, as it does for SqlToS3Operator."""
    tracker, buffer = recording.rows, call.argument(1, "file_obj")
    if tracker and isinstance(buffer, BytesIO) and (sample := tracker.buffered.pop(buffer, None)):
        name = f"s3://{call.argument(3, 'bucket_name')}/{call.argument(2, 'key')}"
        files.writing(tracker, name, sample.columns).sample = sample


def _wrote_group(tracker: RowTracker, call: Call, function: str) -> None:
    _wrote(tracker, Call((call.argument(1, "table"), call.args[0].where), {}), function)


def _with_index(frame: Any) -> Any:
    return frame.reset_index(allow_duplicates=True)


def _csv(module: Any) -> None:
    """These say that a file has a header, where we could only have guessed."""

    def reader_made(recording: Recorder, call: Call) -> None:
        name = files.name_of(call.argument(1, "f"))
        if recording.rows and name and call.argument(2, "fieldnames") is None:
            files.has_header(recording.rows, name, call.args[0].reader.dialect.delimiter)

    def header_written(recording: Recorder, call: Call) -> None:
        if recording.rows:
            recording.rows.headers.add(tuple(map(str, call.args[0].fieldnames)))

    wrap(module.DictReader, "__init__", after(reader_made))
    wrap(module.DictWriter, "writeheader", after(header_written))


def _opened(recording: Recorder, call: Call) -> None:
    """A local file has been heard of already. Of a remote one we know no more than its name."""
    name, mode = files.name_of(call.args[0]), str(call.argument(1, "mode") or "r")
    if recording.rows and name and not name.startswith("/"):
        track = recording.rows.read if mode.startswith("r") else recording.rows.write
        track(name, Rows(file=name))
