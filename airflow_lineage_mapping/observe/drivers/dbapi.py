"""Wrappers for the methods that DB-API drivers share.

Each passes its arguments on as they came, and our own work stands outside the driver's call. They
are written out, without context managers, because a statement may cost only microseconds more.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, MutableMapping
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any

from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.drivers.driver import Driver
from airflow_lineage_mapping.observe.patching import (
    Call,
    Function,
    Wrapper,
    after,
    module_of,
    see_through,
    wrap,
)
from airflow_lineage_mapping.observe.recorder import Entry, Recorder

if TYPE_CHECKING:
    from airflow_lineage_mapping.observe.drivers.plans import Plan
    from airflow_lineage_mapping.observe.drivers.session import Session
    from airflow_lineage_mapping.observe.rows.sample import Sample

_SQL_NAMES = ("query", "sql", "operation", "command", "statement")
_PARAMETER_NAMES = (
    *("params", "parameters", "vars", "args", "params_seq", "vars_list", "seqparams"),
    *("seq_of_parameters", "seq_of_params", "param_sets"),
)

#: From a cursor's call: the SQL that it sends, and its parameters.
Reader = Callable[[Call], tuple[Any, Any]]


class Sending:
    """One call of a cursor that sends a statement."""

    __slots__ = (
        "aborted",
        "cursor",
        "error",
        "key",
        "plan",
        "raw",
        "recording",
        "session",
        "values",
    )

    recording: Recorder
    session: Session
    plan: Plan
    cursor: Any
    key: int
    raw: Any
    values: Any
    aborted: bool
    #: Why the call could not be read. It is a fault of ours only if the call then succeeds.
    error: Exception | None

    def returned(self) -> Entry | None:
        if self.error:
            raise self.error
        session, recording = self.session, self.recording
        entry = session.ran(self.raw, self.plan, was_aborted=self.aborted)
        if recording.sessions:
            recording.sessions.results[self.key] = entry
        if entry and entry.statement.count == 1:
            entry.statement.columns = session.driver.columns(self.cursor)
        return entry

    def failed(self) -> None:
        if not self.error:
            self.session.failed(self.raw, self.plan)


def begin(driver: Driver, cursor: Any, sql: Any, parameters: Any) -> Sending | None:
    """None if this call is not to be recorded."""
    recording = recorder.active
    if not (recording and (sessions := recording.sessions)):
        return None
    if (key := id(cursor)) in sessions.busy:
        return None
    sending = Sending()
    sending.recording, sending.cursor, sending.key, sending.error = recording, cursor, key, None
    try:
        raw = driver.connection_of(cursor)
        session = sessions.of(driver, raw)
        text = sql if type(sql) is str else driver.text(sql, cursor)
        if session is None:
            sessions.results.pop(key, None)
            return None
        sending.session, sending.raw = session, raw
        sending.plan, sending.values = session.plans.of(text, parameters)
        sending.aborted = sending.plan.commits and driver.is_aborted(raw)
    except Exception as error:
        # Most likely the connection is closed or the arguments are wrong, as the driver will say.
        sending.error = error
    return sending


@see_through
def send(sending: Sending, original: Function, args: Any, kwargs: Any) -> tuple[Any, Entry | None]:
    """Make the driver's call and record it. Gives its result and its statement."""
    recording = sending.recording
    busy = recording.sessions.busy if recording.sessions else set()
    busy.add(sending.key)
    try:
        result = original(*args, **kwargs)
    except BaseException:
        with recording.guard():
            sending.failed()
        raise
    finally:
        busy.discard(sending.key)
    try:
        return result, sending.returned()
    except Exception as error:
        recording.fail(error)
        return result, None


def executing(driver: Driver, read: Reader | None = None) -> Wrapper:
    """For ``execute``. ``read`` is for a method that is given something other than SQL."""

    def wrapper(original: Function) -> Function:
        def execute(*args: Any, **kwargs: Any) -> Any:
            if recorder.active is None:
                return original(*args, **kwargs)
            if read or len(args) < 2 or kwargs:
                sql, parameters = (read or _statement)(Call(args, kwargs))
            else:
                sql, parameters = args[1], args[2] if len(args) > 2 else None
            sending = begin(driver, args[0], sql, parameters)
            if sending is None:
                return original(*args, **kwargs)
            result, entry = send(sending, original, args, kwargs)
            if entry and sending.plan.slots and (rows := sending.recording.rows):
                try:
                    rows.sent(entry, sending.plan.slots, sending.values, sql, parameters)
                except Exception as error:
                    sending.recording.fail(error)
            return result

        return execute

    return wrapper


def executing_many(driver: Driver, text: Callable[[Call], Any] | None = None) -> Wrapper:
    """For ``executemany``, and for helpers that take a cursor, SQL and rows in that order."""

    def wrapper(original: Function) -> Function:
        def executemany(*args: Any, **kwargs: Any) -> Any:
            recording, call = recorder.active, Call(args, kwargs)
            if recording is None:
                return original(*args, **kwargs)
            sending = batch = None
            with recording.guard():
                sql = text(call) if text else call.argument(1, *_SQL_NAMES)
                sending = begin(driver, call.argument(0, "cur"), sql, parameters=True)
                if sending and not sending.error and sending.plan.slots and recording.rows:
                    batch = recording.rows.batch(sending.plan.slots[0])
                    args, kwargs = _with_rows(call, batch.watch)
            if sending is None:
                return original(*args, **kwargs)
            result, entry = send(sending, original, args, kwargs)
            if batch and entry:
                with recording.guard():
                    batch.sent(entry)
            return result

        return executemany

    return wrapper


def calling(driver: Driver) -> Wrapper:
    """For ``callproc``."""

    def read(call: Call) -> tuple[str, None]:
        given = call.argument(2, "parameters", "args")
        count = len(given) if isinstance(given, tuple | list | dict) else 0
        verb = "SELECT * FROM" if driver.calls_functions else "CALL"
        return f"{verb} {call.argument(1, 'procname', 'name')}({', '.join(['NULL'] * count)})", None

    return executing(driver, read)


def fetching(driver: Driver, take: Callable[[Sample, Any], None]) -> Wrapper:
    """For a method that gives rows. ``take`` puts its result in the sample."""

    def wrapper(original: Function) -> Function:
        def fetch(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = original(cursor, *args, **kwargs)
            recording = recorder.active
            if recording and result is not None:
                try:
                    if sample := sample_of(recording, driver, cursor):
                        take(sample, result)
                except Exception as error:
                    recording.fail(error)
            return result

        return fetch

    return wrapper


def unsampled(driver: Driver) -> Wrapper:
    """For a method that gives rows in a form that we do not sample. They still count as read."""
    return fetching(driver, lambda sample, result: None)


def remembering(opened: MutableMapping[Any, Call]) -> Wrapper:
    """For ``__init__`` of a connection that does not say what it was opened with."""

    def wrapper(original: Function) -> Function:
        def __init__(raw: Any, /, *args: Any, **kwargs: Any) -> None:
            opened[raw] = Call(args, kwargs)
            original(raw, *args, **kwargs)

        return __init__

    return wrapper


def iterating(driver: Driver) -> Wrapper:
    """For ``__iter__`` of a cursor whose ``__next__`` is not written in Python."""

    def wrapper(original: Function) -> Function:
        def iterate(cursor: Any) -> Iterator[Any]:
            rows: Iterator[Any] = original(cursor)
            if recording := recorder.active:
                with recording.guard():
                    if sample := sample_of(recording, driver, cursor):
                        return sample.tap(map(next, repeat(cursor)) if rows is cursor else rows)
            return rows

        return iterate

    return wrapper


def observe_iteration(driver: Driver, cursor_class: Any) -> None:
    """For the stand-in of a cursor that is its own iterator. A loop passes our ``__next__`` by."""
    plain_next = cursor_class.__next__
    wrap(cursor_class, "__next__", fetching(driver, take_row))

    def wrapper(original: Function) -> Function:
        def rows(cursor: Any) -> Any:
            return map(plain_next, repeat(original(cursor)))

        sampled = iterating(driver)(rows)

        def iterate(cursor: Any) -> Any:
            is_ours = type(cursor).__next__ is cursor_class.__next__
            return (sampled if is_ours and recorder.active else original)(cursor)

        return iterate

    wrap(cursor_class, "__iter__", wrapper)


def committing(original: Function) -> Function:
    def commit(raw: Any, /, *args: Any, **kwargs: Any) -> Any:
        recording, session, aborted = recorder.active, None, False
        if recording and recording.sessions:
            with recording.guard():
                session = recording.sessions.known(raw)
                aborted = bool(session and session.driver.is_aborted(raw))
        if not (recording and session):
            return original(raw, *args, **kwargs)
        try:
            result = original(raw, *args, **kwargs)
        except BaseException:
            with recording.guard():
                session.failed(raw, None)
            raise
        with recording.guard():
            (session.rollback if aborted else session.commit)()
        return result

    return commit


@after
def rolling_back(recording: Recorder, call: Call) -> None:
    if session := known_session(recording, call.args[0]):
        session.rollback()


def known_session(recording: Recorder, raw: Any) -> Session | None:
    return recording.sessions.known(raw) if recording.sessions else None


def sample_of(recording: Recorder, driver: Driver, cursor: Any) -> Sample | None:
    """Where the rows that a cursor gives are sampled."""
    if not (recording.rows and recording.sessions):
        return None
    entry = recording.sessions.results.get(id(cursor))
    if entry is None:
        return None
    if not entry.statement.columns:  # a cursor on the server has none until it is fetched from
        entry.statement.columns = driver.columns(cursor)
    return recording.rows.result(entry)


def observe_sending(driver: Driver, cursor: Any) -> None:
    wrap(cursor, "execute execute_async", executing(driver))
    wrap(cursor, "executemany", executing_many(driver))
    wrap(cursor, "callproc", calling(driver))


def observe_classes(driver: Driver, connection: Any, *cursors: Any) -> None:
    """Wrap the standard methods that these classes define themselves."""
    for cursor in cursors:
        observe_sending(driver, cursor)
        wrap(cursor, "fetchone", fetching(driver, take_row))
        wrap(cursor, "fetchmany fetchall", fetching(driver, take_rows))
    if connection:
        wrap(connection, "commit tpc_commit", committing)
        wrap(connection, "rollback tpc_rollback", rolling_back)


def take_row(sample: Sample, row: Any) -> None:
    sample.add_one(row)


def take_rows(sample: Sample, rows: Any) -> None:
    sample.add(rows)


def take_frame(sample: Sample, frame: Any) -> None:
    from airflow_lineage_mapping.observe.rows.frames import add_frame

    add_frame(sample, frame)


def stand_in(base: type, methods: str) -> Any:
    """A subclass to wrap in place of a class that cannot be changed. It goes by the same name."""
    namespace = {name: getattr(base, name) for name in methods.split() if hasattr(base, name)}
    return type(base.__name__, (base,), {**namespace, "__module__": base.__module__})


@cache
def over(own: Any, observed: Any) -> Any:
    """A user's subclass on top of ours, so that we see what it finally asks of the driver."""
    if issubclass(own, observed):
        return own
    if issubclass(observed, own):
        return observed
    return type(own)(own.__name__, (own, observed), {"__module__": own.__module__})


def _statement(call: Call) -> tuple[Any, Any]:
    return call.argument(1, *_SQL_NAMES), call.argument(2, *_PARAMETER_NAMES)


def _with_rows(call: Call, watch: Function) -> tuple[tuple[Any, ...], dict[str, Any]]:
    args, kwargs = call.args, call.kwargs
    if len(args) > 2:
        return (*args[:2], watch(args[2]), *args[3:]), kwargs
    names = (*_PARAMETER_NAMES, "argslist")
    return args, {name: watch(value) if name in names else value for name, value in kwargs.items()}


def outside_cursors(wrapper: Wrapper) -> Wrapper:
    """For a connection's method that its cursors use too, and whose calls they have recorded."""

    def guarded(original: Function) -> Function:
        observed = see_through(wrapper(original))

        def method(*args: Any, **kwargs: Any) -> Any:
            caller = module_of(sys._getframe(1))
            is_own = caller.partition(".")[0] == original.__module__.partition(".")[0]
            return (original if is_own else observed)(*args, **kwargs)

        return method

    return guarded
