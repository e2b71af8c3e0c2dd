"""What an export holds, and the Mermaid text."""

import base64
import gzip
import json
import re

import pytest

from airflow_lineage_mapping.web import snapshot
from tests.web.conftest import settled, stored
from tests.web.graphs import edge, task, warehouse


@pytest.fixture
def export(cli, shop_config):
    return lambda *args, config=shop_config: cli("--config", config, "export", "--format", *args)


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


def test_a_column_needs_its_dataset(export):
    result = export("html", "--column", "total")
    assert result.code == 2
    assert "--dataset" in result.err


def test_a_part_holds_nothing_of_the_rest_and_opens_on_its_column(export, tab, tmp_path):
    file = tmp_path / "part.html"
    export("html", "--dataset", "salaries", "--column", "gross", "--output", file)
    data = re.search(r'id="data">(.*?)</script>', file.read_text("utf-8"))[1]
    bodies = gzip.decompress(base64.b64decode(json.loads(data)["snapshot"]["event_bodies"]))
    assert b"payroll.pay" in bodies
    assert not re.search(r"shop\.|revenue|odd:", data + bodies.decode())
    tab.goto(file.as_uri())
    assert settled(tab).locator(".row.lit .name").all_text_contents() == ["rate", "gross"]
    assert "a part of the graph" in tab.locator(".note").inner_text()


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
