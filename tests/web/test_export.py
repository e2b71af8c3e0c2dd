"""What an export holds, and the Mermaid text."""

import base64
import gzip
import json
import re
import shutil
import subprocess
import tarfile

import pytest
from playwright.sync_api import expect

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.export import snapshot
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.queues import outbox
from tests.store.support import files
from tests.support.services import require
from tests.web.conftest import settled, stored
from tests.web.graphs import MARKUP, edge, task, warehouse

MERMAID_VERSION = "13.0.0"
# A procedure that is not known may use any table.
BLIND_SPOTS = [
    '  subgraph blind["Blind spots: lineage may go on unseen at these jobs"]',
    '    s0["shop.odd#58; The procedure is unknown."]',
    "  end",
    "  style blind stroke-dasharray:4",
]


@pytest.fixture
def export(cli, shop_config):
    return lambda *args, config=shop_config: cli("--config", config, "export", "--format", *args)


@pytest.fixture
def mermaid_script(tmp_path):
    """The one file of Mermaid's npm package that a browser needs."""
    npm = require(shutil.which("npm"), "npm")
    fetch = [npm, "pack", "--silent", f"mermaid@{MERMAID_VERSION}"]
    archive = subprocess.check_output(fetch, cwd=tmp_path, text=True).strip()
    with tarfile.open(tmp_path / archive) as package:
        script = tmp_path / "mermaid.js"
        script.write_bytes(package.extractfile("package/dist/mermaid.min.js").read())
    return script


def test_mermaid_tables(export):
    assert export("mermaid", "--dataset", "revenue", "--depth", 1).out.splitlines() == [
        "flowchart LR",
        '  d0["dw.raw.calendar"]',
        '  d1["dw.staging.orders"]',
        '  d2["dw.mart.revenue"]',
        '  d3["dw.report.board"]',
        '  d0 -.->|"shop.sum"| d2',
        '  d1 -->|"shop.sum"| d2',
        '  d2 -->|"shop.publish"| d3',
        *BLIND_SPOTS,
    ]


def test_mermaid_column(export):
    assert export("mermaid", "--dataset", "salaries", "--column", "GROSS").out.splitlines() == [
        "flowchart LR",
        '  subgraph d1["dw.hr.salaries"]',
        '    d1c0["gross"]',
        "  end",
        '  subgraph d0["dw.hr.contracts"]',
        '    d0c0["rate"]',
        "  end",
        '  d0c0 -->|"identity"| d1c0',
        "  style d1c0 stroke-width:3px",
        *BLIND_SPOTS,
    ]


LABELS = {
    "ordinary names are left alone": ("dw.größe.order_items", "dw.größe.order_items"),
    "a quote cannot end the label": ('a"]-->x', "a#34;#93;--#62;x"),
    "markup": ("<b>&amp;", "#60;b#62;#38;amp#59;"),
    "a new line starts no statement": ("a\nclick d0", "a#10;click d0"),
    "Markdown": ("_a_*b*", "#95;a#95;#42;b#42;"),
    "a directive": ("%%{x}%%", "#37;#37;#123;x#125;#37;#37;"),
}


def test_mermaid_labels_stay_text(export, tmp_path):
    sources = [edge(name, "x") for name, _ in LABELS.values()]
    text = export("mermaid", config=stored(tmp_path, task("a.b", "t", {"x": sources}))).out
    expected = {"t", *(label for _, label in LABELS.values())}
    assert set(re.findall(r'^  d\d+\["(.*)"\]$', text, re.MULTILINE)) == expected


def test_mermaid_follows_a_filter_column_through_all_tables(export):
    text = export("mermaid", "--dataset", "raw.orders", "--column", "status").out
    assert re.findall(r'subgraph d\d\["dw\.(.*)"', text) == [
        *("raw.orders", "staging.orders", "mart.revenue", "report.board")
    ]
    assert len(re.findall(r"^  d\dc0 -\.->", text, re.MULTILINE)) == 3


def test_every_format_tells_of_its_blind_spots(export, tmp_path):
    assert re.search(r's\d\["shop.odd#58; .*procedure is unknown', export("mermaid").out)
    for format in ("csv", "zip"):
        said = export(format, "--output", tmp_path / "out").err
        assert "shop.odd: The procedure is unknown." in said


@pytest.mark.extended
def test_mermaid_itself_draws_the_text(export, tab, mermaid_script, tmp_path):
    names = [name for name, _ in LABELS.values()]
    odd = stored(tmp_path, task("a.b", "t", {MARKUP: [edge(name, name) for name in names]}))
    drawings = [
        (export("mermaid", config=odd), names),
        (export("mermaid", "--dataset", "t", "--column", MARKUP, config=odd), [*names, MARKUP]),
        (export("mermaid"), ["dw.mart.revenue", "shop.sum", "Blind spots", "shop.odd:"]),
        (export("mermaid", "--dataset", "raw.orders.status"), ["dw.report.board", "(which rows)"]),
    ]
    tab.add_script_tag(path=mermaid_script)
    draw = "async (text) => (document.body.innerHTML = (await mermaid.render('g', text)).svg)"
    for result, expected in drawings:
        tab.evaluate(draw, result.out)
        shown = "".join("".join(tab.locator("svg text").all_text_contents()).split())
        assert [name for name in expected if "".join(name.split()) not in shown] == []
        assert tab.locator("svg :is(img, b, em, a)").count() == 0
        assert tab.locator(".flowchart-link").count() == result.out.count("->|")


def test_a_part_says_where_a_columns_lineage_goes_on(export, tab, tmp_path):
    file = tmp_path / "part.html"
    export("html", "--dataset", "report.board", "--depth", 1, "--output", file)
    for column in ("last_order", "total"):
        tab.goto(f"{file.as_uri()}#/graph?view=columns&dataset=mart.revenue&column={column}")
        said = settled(tab).get_by_label("Details").inner_text()
        assert "only a part of this column's lineage" in said
        assert "No column is known" not in said
    tab.goto(f"{file.as_uri()}#/impact?dataset=mart.revenue")
    expect(tab.locator("main")).to_contain_text("This export does not hold that answer")


def test_a_column_needs_its_dataset(export):
    result = export("html", "--column", "total")
    assert result.code == 2
    assert "--dataset" in result.err


def test_a_part_holds_nothing_of_the_rest_and_opens_on_its_column(export, tab, tmp_path):
    file = tmp_path / "part.html"
    export("html", "--dataset", "salaries", "--column", "gross", "--output", file)
    data = re.search(r'id="data">(.*?)</script>', file.read_text("utf-8"))[1]
    packed = (json.loads(data)["snapshot"][key] for key in ("event_bodies", "impacts"))
    bodies = b"".join(gzip.decompress(base64.b64decode(one)) for one in packed)
    assert b"payroll.pay" in bodies
    assert not re.search(r"shop\.(?!odd)|revenue|odd:", data + bodies.decode())
    tab.goto(file.as_uri())
    assert settled(tab).locator(".row.lit .name").all_text_contents() == ["rate", "gross"]
    assert "a part of the graph" in tab.locator(".note").inner_text()


@pytest.mark.extended
def test_a_large_graph_opens_whole_and_narrows_to_a_table(export, tab, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_EVENTS", 10)
    file = tmp_path / "large.html"
    export("html", "--output", file, config=stored(tmp_path, warehouse(150)))
    tab.goto(file.as_uri())
    cards = settled(tab).locator(".card")
    whole = cards.count()
    assert whole > 130
    assert "Older runs and events are left out" in tab.locator(".note").inner_text()
    cards.first.dblclick()
    assert 1 < settled(tab).locator(".card").count() < whole / 2
    tab.get_by_label("Show the whole graph").click()
    settled(tab).get_by_role("button", name="Columns").click()
    assert 1 < settled(tab).locator(".card:has(.row)").count() < 20


def test_the_page_says_what_has_not_arrived(export, tab, tmp_path):
    config = stored(tmp_path, task("a.b", "t", {"x": [edge("s", "x")]}))
    with Store.open(load_config(Settings(config))) as store, store.write() as connection:
        refused, _ = outbox.pending(connection, "file", 0, 2)
        outbox.record(connection, "file", outbox.Progress(), set_aside={refused.id: MARKUP})
    Spool(tmp_path / "state").write(b"{}")
    file = tmp_path / "page.html"
    export("html", "--output", file, config=config)
    said = {
        "delivery": r"Not yet processed\s*1 event.*no relay is running.*1\s*pending\s*1\s*set aside"
        r".*Refused\s*a\.b",
        f"event?id={refused.event_id}": rf"set aside\s*file\s*{re.escape(MARKUP)}",
        f"event?id={refused.event_id + 1}": r"pending\s*file",
    }
    for address, text in said.items():
        tab.goto(f"{file.as_uri()}#/{address}")
        expect(tab.locator("main")).to_contain_text(re.compile(text))


def test_any_input_of_a_wide_job_reaches_all_its_outputs(export, tab, tmp_path):
    file = tmp_path / "wide.html"
    export("html", "--output", file, config=stored(tmp_path, [files(60)]))
    for name in ("in/7", "in/8"):
        tab.goto(f"{file.as_uri()}#/graph?focus={name}")
        assert settled(tab).locator(".card").count() == 61
