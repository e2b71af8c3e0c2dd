"""Combine two sources' definitions of the same table, view or routine.

Fresher evidence wins. It keeps from the older whatever it could not have known: a list of names
keeps the types, and an event's schema keeps a view a view. A partial list of columns never replaces
a complete one, but lends it descriptions and tags.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Column, Definition, Family, Kind, Source

# These see columns, and call whatever has columns a table.
_SEE_ONLY_COLUMNS = (Source.EVENT, Source.RESULT)
# These show the whole of an object, so a parent or a location that they leave out is gone.
_SEE_ALL = (Source.SCAN, Source.DUMP)


def combine(known: Definition, new: Definition) -> Definition:
    """The one definition that follows from two of the same object."""
    older, newer = (known, new) if known.since <= new.since else (new, known)
    if newer.dropped:
        return replace(older, dropped=True, since=newer.since, source=newer.source)
    if older.dropped:
        return _made_again(older, newer)
    if newer.family is Family.SEARCH_PATH:
        # A scan by another role tells this one's path too, without the built-ins.
        return replace(newer, built_ins=newer.built_ins or older.built_ins)
    if newer.family is not Family.RELATION:
        # A role that may not read a body has not seen it change.
        return older if older.body and not newer.body and newer.source is Source.SCAN else newer
    listing, other = newer, older
    if older.complete and not (newer.complete or newer.altered):
        listing, other = older, newer
    columns = _annotated(listing.columns, other.columns, prefer_own=listing is newer)
    if not listing.complete:
        names = {column.name.lower() for column in columns}
        columns += tuple(c for c in other.columns if c.name.lower() not in names)
    if listing is newer and newer.source not in _SEE_ALL:
        columns = _with_formulas(columns, older, newer)
    combined = replace(
        listing,
        columns=columns,
        description=newer.description or older.description,
        tags=newer.tags or older.tags,
        seen_by=newer.seen_by or older.seen_by,
        altered=not listing.complete and (newer.altered or older.altered),
    )
    return _with_structure(combined, older, newer)


def current_overloads(routines: Sequence[Definition]) -> list[Definition]:
    """Those that exist, of the routines of one name.

    One whose signature is not known gives way to any fresher one. If it is the freshest, it
    replaced one of the others, and which is certain only if there is just one.
    """
    signed = [routine for routine in routines if routine.signature and not routine.dropped]
    newest = max(routines, key=lambda routine: (routine.since, routine.signature), default=None)
    if newest is None or newest.signature:
        return signed
    return [newest] * (not newest.dropped) + signed * (len(signed) > 1)


def _made_again(dropped: Definition, new: Definition) -> Definition:
    """Many tables are rebuilt every night. What people have said of them still holds."""
    notes = tuple(replace(column, type=None) for column in dropped.columns)
    return replace(
        new,
        columns=_annotated(new.columns, notes, prefer_own=True),
        description=new.description or dropped.description,
        tags=new.tags or dropped.tags,
    )


def _with_formulas(
    columns: tuple[Column, ...], older: Definition, newer: Definition
) -> tuple[Column, ...]:
    """A generated column stays one, unless DDL declares it anew."""
    if not (kept := older.formulas):
        return columns
    anew = {one.name for one in newer.columns if one.type and newer.source is Source.DDL}
    return tuple(
        one if one.name in anew else replace(one, formula=one.formula or kept.get(one.name))
        for one in columns
    )


def _with_structure(combined: Definition, older: Definition, newer: Definition) -> Definition:
    says_kind = newer.source not in _SEE_ONLY_COLUMNS or newer.kind is not Kind.TABLE
    kind = newer.kind if says_kind else older.kind
    is_same = kind is older.kind
    # A view whose columns have changed has another query too.
    keeps_body = is_same and newer.body is None and not _lists_differ(older, newer)
    query = older if keeps_body else newer
    place = older if is_same and newer.source not in _SEE_ALL else newer
    return replace(
        combined,
        kind=kind,
        body=query.body,
        search_path=query.search_path,
        parent=newer.parent or place.parent,
        location=newer.location or place.location,
    )


def _lists_differ(older: Definition, newer: Definition) -> bool:
    before, after = ([name.lower() for name in one.column_names] for one in (older, newer))
    return newer.altered or (older.complete and newer.complete and before != after)


def _annotated(
    columns: tuple[Column, ...], others: tuple[Column, ...], *, prefer_own: bool
) -> tuple[Column, ...]:
    if columns == others:
        return columns
    by_name = {c.name.lower(): c for c in others} | {c.name: c for c in others}

    def annotated(own: Column) -> Column:
        other = by_name.get(own.name) or by_name.get(own.name.lower(), own)
        first, second = (own, other) if prefer_own else (other, own)
        description = first.description or second.description
        tags = first.tags or second.tags
        return Column(own.name, own.type or other.type, description, tags, own.formula)

    return tuple(map(annotated, columns))
