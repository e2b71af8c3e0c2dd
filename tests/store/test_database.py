import subprocess
import sys

import pytest
import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db import engines, migrate
from airflow_lineage_mapping.store.db.bodies import raw_bodies
from airflow_lineage_mapping.store.queues import inbox
from airflow_lineage_mapping.store.write.event_log import Arrival, add_events, known_digests
from airflow_lineage_mapping.store.write.stored_state import StoredMemory
from tests.store.support import Lab, config_for, task
from tests.support.services import free_port

OPEN = """
import pathlib, sys, types
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.queues import inbox
print(flush=True)
sys.stdin.read()
config = types.SimpleNamespace(state_dir=pathlib.Path(sys.argv[1]), store_url=sys.argv[2])
inbox.receive(Store.open(config), [b"{}"])
print("alembic" in sys.modules)
"""


_POSTGRES_SCHEMA = """
SELECT table_name, concat_ws(' ', column_name, data_type, character_maximum_length,
                             collation_name, is_nullable, column_default), ordinal_position
  FROM information_schema.columns WHERE table_schema = 'public'
UNION ALL SELECT tablename, indexdef, 0 FROM pg_indexes WHERE schemaname = 'public'
UNION ALL SELECT conname, pg_get_constraintdef(oid), 0 FROM pg_constraint
  WHERE starts_with(conname, 'lineage')
UNION ALL SELECT sequence_name, data_type, 0 FROM information_schema.sequences
ORDER BY 1, 3, 2
"""
_SQLITE_SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY tbl_name, rowid"


def everything_in(store):
    with store.read() as connection:
        schema = connection.exec_driver_sql(_SQLITE_SCHEMA if store.file else _POSTGRES_SCHEMA)
        return ["".join(" ".join(map(str, row)).split()) for row in schema], {
            name: connection.exec_driver_sql(f"SELECT * FROM {name}").all()
            for name in sqlalchemy.inspect(connection).get_table_names()
        }


def test_a_new_store_is_what_the_migrations_would_make(tmp_path, new_url, request, monkeypatch):
    other_url = new_url and request.getfixturevalue("postgres").create_database()
    with Store.open(config_for(tmp_path / "new", new_url)) as new:
        monkeypatch.setattr(migrate, "_create", migrate._upgrade)
        with Store.open(config_for(tmp_path / "migrated", other_url)) as migrated:
            assert everything_in(new) == everything_in(migrated)


def test_of_several_processes_that_open_a_new_store_one_makes_it(tmp_path, new_url):
    command = [sys.executable, "-c", OPEN, tmp_path, new_url or ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    openers = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for opener in openers:
        opener.stdout.readline()
    for opener in openers:
        opener.stdin.close()
    assert [opener.stdout.read().strip() for opener in openers] == ["False"] * 3, "Alembic loaded"
    assert [opener.wait() for opener in openers] == [0, 0, 0]
    with Store.open(config_for(tmp_path, new_url)) as store, store.read() as connection:
        assert inbox.count(connection) == 3


def test_it_shares_a_database_and_refuses_one_from_a_newer_release(tmp_path, new_url):
    engine = engines.create_engine(engines.locate(new_url, tmp_path), cache_mb=2)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('airflow')")
    engine.dispose()
    with Store.open(config_for(tmp_path, new_url)) as store, store.write() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [("airflow",)]
        connection.exec_driver_sql("UPDATE lineage_version SET version_num = '9000'")
    with pytest.raises(UserError, match=r"newer release .*9000.*\n.*upgrade the package"):
        Store.open(config_for(tmp_path, new_url))


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "postgresql+asyncpg"])
def test_any_spelling_of_a_postgres_url_works(tmp_path, postgres, scheme):
    lab = Lab(tmp_path, postgres.create_database().replace("postgresql", scheme))
    with lab.store:
        lab.add(task("COMPLETE", 1, "a>b"))
        assert [row["name"] for row in lab.ask.lineage("b")["rows"]] == ["a"]
        assert len(lab.ask.graph(columns=True)["edges"]) == len(
            lab.ask.events(dag="shop")["events"]
        )


BAD_URLS = {
    "no server": ("postgresql://me:hunter2@127.0.0.1:{port}/db", "127.0.0.1:{port}/db failed"),
    "a password as a parameter": ("postgresql://127.0.0.1:{port}/db?password=hunter2", "failed"),
    "an @ in the password": ("postgresql://me:x@hunter2@127.0.0.1:{port}/db", "%40"),
    "no host": ("postgresql://me:hunter2", "not a database URL"),
    "no scheme": ("me:hunter2@127.0.0.1/db", "not a database URL"),
    "another database": ("mysql://me:hunter2@127.0.0.1/db", "neither PostgreSQL nor"),
}


@pytest.mark.parametrize(("url", "message"), BAD_URLS.values(), ids=BAD_URLS)
def test_a_bad_url_is_explained_without_its_password(tmp_path, url, message):
    port = free_port()
    config = config_for(tmp_path).model_copy(update={"store_url": url.format(port=port)})
    with pytest.raises(UserError) as refusal:
        Store.open(config)
    assert message.format(port=port) in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "lineage.db").write_text("not a database" * 100)
    with pytest.raises(UserError, match=r"lineage\.db failed: file is not a database"):
        Store.open(config_for(tmp_path))


def test_other_users_cannot_read_the_files(tmp_path):
    lab = Lab(tmp_path / "state")
    with lab.store:
        lab.add(task("START", 1))
        modes = {path.name: path.stat().st_mode & 0o077 for path in lab.folder.iterdir()}
    assert lab.folder.stat().st_mode & 0o077 == 0o011
    assert "lineage.db-wal" in modes
    assert set(modes.values()) == {0}


def test_a_lock_has_one_holder(lab):
    second = lab.store.lock("process")
    with lab.store.lock("process") as first, lab.store.lock("deliver"):
        assert (first.held(), second.acquire(wait=False), second.held()) == (True, False, False)
    assert (first.held(), second.acquire(wait=False)) == (False, True)
    second.release()


def test_a_lock_knows_that_it_went_with_its_session(tmp_path, postgres):
    config = config_for(tmp_path, postgres.create_database())
    with Store.open(config) as store, store.lock("deliver") as lock:
        with store.write() as connection:
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        assert not lock.held()
        assert lock.acquire(wait=False)


def test_a_transaction_that_fails_leaves_nothing(lab):
    with pytest.raises(KeyError), lab.store.write() as connection:
        add_events(connection, [Arrival("one", b"{}", task("COMPLETE", 1, "a>b"))])
        raise KeyError
    assert (lab.tables(), lab.ask.events()["events"]) == (set(), [])


def test_a_dropped_event_is_known_but_not_listed(lab):
    with lab.store.write() as connection:
        ids = add_events(connection, [Arrival("one", b'{"a":1}', None)])
        assert known_digests(connection, ["one", *map(str, range(70_000))]) == {"one"}
        assert list(raw_bodies(connection, ids).values()) == [b'{"a":1}']
    assert lab.ask.events()["events"] == []


def test_memory_lasts_from_batch_to_batch(lab):
    for changes in ({"a\0" * 5000: {"x": "\0"}, "b": 1}, {"b": None}):
        memory = StoredMemory(lab.store)
        for key, value in changes.items():
            memory.remember(key, value)
        with lab.store.write() as connection:
            memory.save(connection)
    memory = StoredMemory(lab.store)
    assert (memory.recall("a\0" * 5000), memory.recall("b")) == ({"x": "\0"}, None)
    with lab.store.write() as connection:
        memory.save(connection)


def test_prefetched_memory_needs_no_more_queries_and_keeps_what_is_newer(lab):
    memory = StoredMemory(lab.store)
    for key in "ab":
        memory.remember(key, "stored")
    with lab.store.write() as connection:
        memory.save(connection)
    memory = StoredMemory(lab.store)
    memory.remember("b", "newer")
    memory.prefetch("abc")
    memory.close()
    lab.empty()
    assert [memory.recall(key) for key in "abc"] == ["stored", "newer", None]


LOOKUPS = {
    "memory": lambda memory: memory.recall("a"),
    "definitions": lambda memory: memory.definitions.prefetch_tables([DatasetId.parse("db", "t")]),
}


@pytest.mark.parametrize("look_up", LOOKUPS.values(), ids=LOOKUPS)
def test_a_batch_whose_lookup_failed_is_not_saved(lab, monkeypatch, look_up):
    def refuse():
        raise SQLAlchemyError("no connection")

    memory = StoredMemory(lab.store)
    with monkeypatch.context() as patch, pytest.raises(SQLAlchemyError):
        patch.setattr(lab.store.engine, "connect", refuse)
        look_up(memory)
    with pytest.raises(SQLAlchemyError, match="no connection"), lab.store.write() as connection:
        memory.save(connection)


def test_the_inbox_gives_the_oldest_first_and_few_large_ones(lab):
    inbox.receive(lab.store, [b"1", bytes(17_000_000), b"3"])
    with lab.store.write() as connection:
        taken = inbox.oldest(connection, 10)
        assert [len(body) for _, body in taken] == [1, 17_000_000]
        inbox.remove(connection, [id_ for id_, _ in taken])
        assert [body for _, body in inbox.oldest(connection, 10)] == [b"3"]
