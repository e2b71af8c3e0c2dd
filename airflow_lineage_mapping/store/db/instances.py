"""Which instance of its task a run is, as the one number in the column ``map_index``.

The passes of a loop add up to their task's lineage just as map indexes do, and a mapped task can
be in a loop. So a pass gets a number too: a negative one, which no map index is.
"""

from __future__ import annotations

from airflow_lineage_mapping.store.db.statements import Row

_SPAN = 2**31


def instance_number(map_index: int | None, loop_index: int | None) -> int | None:
    if loop_index is None:
        return map_index
    within = 0 if map_index is None else map_index + 1
    return ~(loop_index % _SPAN * _SPAN + within % _SPAN)


def indexes_of(number: int | None) -> Row:
    if number is None or number >= 0:
        return {"map_index": number, "loop_index": None}
    loop_index, within = divmod(~number, _SPAN)
    return {"map_index": within - 1 if within else None, "loop_index": loop_index}
