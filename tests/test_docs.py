"""The manual's links lead somewhere, and its SQL example is what the product gives."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_sql_command(cli, tmp_path):
    command, _, printed = block("docs/sql.md", "console").partition("\n")
    _, _, name, file, *options = command.split()
    (tmp_path / file).write_text(block("docs/sql.md", "sql"))
    assert cli(name, str(tmp_path / file), *options).out == printed


def test_analyze():
    names = {}
    exec(block("docs/sql.md", "python"), names)
    assert names["lineage"].outputs == ["public.totals"]
