"""The layout, run in the browser on graphs of known shapes and on seeded random ones."""

import itertools
import random

import pytest

from airflow_lineage_mapping.web.document import PAGE, link

LAY_OUT = """([nodes, links]) => {
  const { boxes, routes } = modules["layout/layout.js"].layOut(nodes, links);
  const place = ({ x, y, width, height }) => ({ x, y, width, height });
  return {
    boxes: Object.fromEntries([...boxes].map(([id, box]) => [id, place(box)])),
    routes: [...routes.values()].map(({ from, to, lanes, turned }) => ({
      cells: [from, ...lanes, to].map(place),
      turned,
    })),
  };
}"""


@pytest.fixture(scope="module")
def lay_out(browser):
    page = browser.new_page()
    page.add_script_tag(content=link(PAGE / "layout/layout.js"))

    def run(links, lonely=()):
        ids = dict.fromkeys([*sorted(itertools.chain(*links)), *lonely])
        nodes = [
            {"id": each, "width": 100, "height": 30 + 40 * (n % 3)} for n, each in enumerate(ids)
        ]
        return page.evaluate(LAY_OUT, [nodes, [{"from": a, "to": b} for a, b in links]])

    yield run
    page.close()


def overlap(a, b):
    sides = (("x", "width"), ("y", "height"))
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in sides)


def crossings(layout):
    steps = {
        (a["x"], a["y"], b["y"])
        for route in layout["routes"]
        for a, b in itertools.pairwise(route["cells"])
    }
    return sum(
        one[0] == other[0] and (one[1] - other[1]) * (one[2] - other[2]) < 0
        for one, other in itertools.combinations(steps, 2)
    )


FEWEST_CROSSINGS = {
    "a zigzag is untangled": ("az bx by cx cz dw dy", 0),
    "a diamond with a short cut": ("ab ac bd cd ad", 0),
    "a tree whose names are shuffled": ("am ab mz mc by bd zq ce yf dr", 0),
    "two sources that both feed two targets must cross once": ("ax ay bx by", 1),
}


@pytest.mark.parametrize(("links", "fewest"), FEWEST_CROSSINGS.values(), ids=FEWEST_CROSSINGS)
def test_crossings(lay_out, links, fewest):
    assert crossings(lay_out(links.split())) == fewest


TURNED = {
    "a chain has none": ("ab bc cd", 0),
    "a pair that feed each other": ("ab ba", 1),
    "a long feedback link": ("sa ab bc cd da", 1),
    "two separate cycles": ("ab ba cd de ec", 2),
    "a link to itself is left to the drawing": ("aa ab", 0),
}


@pytest.mark.parametrize(("links", "turned"), TURNED.values(), ids=TURNED)
def test_only_links_that_close_a_cycle_are_turned(lay_out, links, turned):
    assert sum(route["turned"] for route in lay_out(links.split())["routes"]) == turned


@pytest.mark.parametrize("seed", range(6))
def test_nothing_overlaps_and_no_link_passes_through_a_node(lay_out, seed):
    chance = random.Random(seed)
    names = [f"t{n}" for n in range(40)]
    layout = lay_out([chance.sample(names, 2) for _ in range(12 * (seed + 1))], names)
    boxes = list(layout["boxes"].values())
    assert len(boxes) == 40
    assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
    for route in layout["routes"]:
        assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(route["cells"]))
        assert not any(overlap(lane, box) for lane in route["cells"][1:-1] for box in boxes)


def test_a_very_long_chain_needs_no_recursion(lay_out):
    boxes = lay_out([(f"t{n}", f"t{n + 1}") for n in range(2000)])["boxes"]
    assert boxes["t0"]["x"] < boxes["t1000"]["x"] < boxes["t2000"]["x"]
