"""Sample the frames of pandas, Polars and Arrow, none of which is imported here."""

from __future__ import annotations

from typing import Any

from airflow_lineage_mapping.observe.rows.sample import Sample

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


def _library(value: Any) -> str | None:
    for kind in type(value).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in ("DataFrame", "Table", "RecordBatch"):
            return library if library in FRAME_LIBRARIES else None
    return None


def columns_of(value: Any) -> tuple[str, ...]:
    """Empty for anything but a frame. A column that pandas only numbered has no name."""
    library = _library(value)
    names = value.schema.names if library == "pyarrow" else value.columns if library else ()
    return tuple(name if isinstance(name, str) else "" for name in names)


def add_frame(sample: Sample, frame: Any) -> None:
    library = _library(frame)
    if not (library and (chosen := sample.positions(len(frame)))):
        return
    if library == "polars":
        sample.put(frame[chosen].rows())
    elif library == "pyarrow":
        sample.put(zip(*(column.to_pylist() for column in frame.take(chosen).columns), strict=True))
    else:
        rows = frame.take(chosen)
        sample.put(zip(*(rows.iloc[:, n].tolist() for n in range(rows.shape[1])), strict=True))
