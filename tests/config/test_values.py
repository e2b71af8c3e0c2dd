"""What a valid file means."""

from datetime import timedelta
from operator import attrgetter
from pathlib import Path

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.settings import Settings

FULL = Path(__file__).with_name("full.yaml").read_text()


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("LINEAGE_STORE_URL", "postgresql://lineage:hunter2@db/lineage")
    monkeypatch.setenv("KEY", "a: b, {c} #d")
    monkeypatch.delenv("UNSET", raising=False)


def test_a_file_with_every_section(load):
    config = load(FULL)
    assert config.state_dir == Path("/var/lib/lineage")
    assert config.store_url == "postgresql://lineage:hunter2@db/lineage"
    assert list(config.destinations) == ["catalog", "archive", "bus"]
    assert config.destinations["bus"].transport["config"] == {"bootstrap.servers": "kafka:9092"}
    assert config.technologies["Custom ETL"].branches["job"].types == ("Workspace", "Folder", "Job")
    assert [(point.host, point.port) for point in config.data_sources["analytics"].endpoints] == [
        ("analytics-db.company.com", 27017),
        ("10.0.0.7", None),
    ]
    assert config.sql_defaults[0].schema_ == "public"
    assert "hunter2" not in repr(config)


SAVED = {
    "with a byte order mark": "\ufeff" + FULL,
    "with CRLF": FULL.replace("\n", "\r\n"),
    "with trailing blanks": FULL.replace("\n", "  \n"),
    "without a final newline": FULL.rstrip(),
    "between document markers": f"---\n{FULL}...\n",
    "before an empty document": f"{FULL}---\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_however_it_is_saved(load, text):
    assert load(text) == load(FULL)


@pytest.mark.parametrize(
    "text", ["", "\n", "# nothing\n", "---\n", "{}", "rules:\n  # - none\nrelay:"]
)
def test_an_empty_file_is_the_defaults(load, text, airflow_home):
    config = load(text)
    assert config == load_config(Settings())
    assert config.destinations["file"].path == str(airflow_home / "lineage/events.jsonl")


def default(text):
    return f"sql_defaults: [{{job: x, database: {text}}}]", lambda c: c.sql_defaults[0].database


def endpoint(text):
    def read(config):
        (point,) = config.data_sources["a"].endpoints
        return point.host, point.port, point.database

    return f"data_sources: {{a: {{technology: postgres, endpoints: {text}}}}}", read


def transport(text):
    written = f"destinations: {{a: {{type: openlineage, transport: {{type: http, x: {text}}}}}}}"
    return written, lambda config: config.destinations["a"].transport["x"]


VALUES = {
    "no is text where text is wanted": (*default("no"), "no"),
    "no is false where a truth is wanted": ("disposable: no", attrgetter("disposable"), False),
    "off is false": ("relay: {autostart: off}", attrgetter("relay.autostart"), False),
    "no is false in a transport": (*transport("no"), False),
    "a number is a number in a transport": (*transport("5"), 5),
    "010 is not octal": (*default("010"), "010"),
    "010 is not octal in a transport": (*transport("010"), "010"),
    "010 seconds are ten": ("flush_timeout: 010", attrgetter("flush_timeout.seconds"), 10),
    "1:30 is not ninety": (*default("1:30"), "1:30"),
    "1.10 keeps its zero": (*default("1.10"), "1.10"),
    "1e3 is not a thousand": (*default("1e3"), "1e3"),
    "a date is text": (*default("2027-01-02"), "2027-01-02"),
    "a number is text where text is wanted": (*default("2027"), "2027"),
    "a key is always text": (
        "data_sources: {no: {technology: s3}}",
        lambda c: [*c.data_sources],
        ["no"],
    ),
    "an unquoted scheme": (
        "exclude: [{scope: dataset, prefix: s3://}]",
        lambda c: c.exclude[0].prefix,
        "s3://",
    ),
    "an unquoted variable between braces": (*default("${KEY}"), "a: b, {c} #d"),
    "a variable's default": (*default("${UNSET:-a, b}"), "a, b"),
    "an empty default is no value": ("store_url: ${UNSET:-}", attrgetter("store_url"), None),
    "a variable in a comment is not needed": (
        "retention: 2d # ${UNSET}",
        attrgetter("retention.days"),
        2,
    ),
    "a variable can be a truth": ("disposable: ${UNSET:-true}", attrgetter("disposable"), True),
    "a duration in parts": ("retention: 1h30m", attrgetter("retention"), timedelta(minutes=90)),
    "a decimal size": ("disk_limit: 1.5 GB", attrgetter("disk_limit"), 1_500_000_000),
    "a binary size": ("disk_limit: 2MiB", attrgetter("disk_limit"), 2 << 20),
    "one endpoint needs no list": (*endpoint("DB.corp"), ("db.corp", None, None)),
    "an address with a small port": (*endpoint("[10.0.0.7:22]"), ("10.0.0.7", 22, None)),
    "a namespace as an endpoint": (*endpoint("[postgres://db:1/shop]"), ("db", 1, "shop")),
    "an IPv6 endpoint": (*endpoint("['[::1]:5432']"), ("::1", 5432, None)),
    "an endpoint as keys": (*endpoint("[{host: db, port: 1}]"), ("db", 1, None)),
    "a technology by another name": (
        "data_sources: {a: {technology: PostgreSQL}}",
        lambda c: c.data_sources["a"].technology,
        "postgres",
    ),
    "a rule takes its data source's technology": (
        "data_sources: {a: {technology: gs}}\nrules: [{scope: dataset, exact: x, data_source: a}]",
        lambda c: c.rules[0].technology,
        "gcs",
    ),
    "merged keys give way to written ones": (
        "data_sources: {a: &a {technology: s3, database: x}, b: {<<: *a, database: y}}",
        lambda c: (c.data_sources["b"].technology, c.data_sources["b"].database),
        ("s3", "y"),
    ),
    "forwarding has no default destination": (
        "forward_to: {url: http://hub/x}",
        attrgetter("destinations"),
        {},
    ),
    "no destinations can be asked for": ("destinations: {}", attrgetter("destinations"), {}),
}


@pytest.mark.parametrize(("text", "read", "expected"), VALUES.values(), ids=VALUES)
def test_value(load, text, read, expected):
    assert read(load(text)) == expected


def test_paths_start_at_the_files_folder(load, file):
    config = load("state_dir: state\ndestinations: {a: {type: file, path: out/e.jsonl}}")
    assert config.state_dir == Settings(file).state_dir == file.parent / "state"
    assert config.destinations["a"].path == str(file.parent / "out/e.jsonl")


def test_inline_keys_replace_the_files(load):
    config = load("store_url: ${UNSET}\nretention: 2d", store_url="${LINEAGE_STORE_URL}")
    assert (config.store_url[:10], config.retention.days) == ("postgresql", 2)
