"""Every kind of question, asked of stores of awkward shapes and of ones a tenth of their size.

Many answers here grow with the store, so ratios near 10 are linear. Times are CPU time on SQLite,
the best of three. Name shapes to run only those.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.queries.routes import ROUTES
from benchmarks.queries import dag_runs
from tests.store.support import Lab, dag, made, task
from tests.support.events import dataset

TAGS = [{"tag": "pii", "column": "c1"}]
SLOW = 0.02


def load(job, source, target, columns=10, *, day=1, read=None, **more):
    names = [f"c{n}" for n in range(columns)]
    lineage = made(target, **{name: f"{source}.{name}" for name in names[:read]})["facets"]
    output = dataset(target, columns=names)
    output["facets"].update(lineage)
    sides = {"inputs": [dataset(source, columns=names)], "outputs": [output]}
    of, _, name = job.partition(".")
    return task("COMPLETE", day, day=day, name=name, of=of, **sides, **more)


def chain(size):
    return (load(f"d{n // 20}.t{n}", f"dw.s.t{n}", f"dw.s.t{n + 1}") for n in range(size))


def wide(size):
    return (load(f"d0.t{n}", f"dw.s.t{n}", f"dw.s.t{n + 1}", size, read=-9) for n in range(10))


def hub(size):
    for n in range(size):
        yield load(f"d{n // 20}.t{n}", "dw.s.t0", f"dw.s.t{n + 1}", 30, read=5)


def runs(size):
    for day in range(size // 5):
        yield dag("START", day, day=day, name="d0")
        for n in range(4):
            yield load(f"d0.t{n}", f"dw.s.t{n}", f"dw.s.t{n + 1}", day=day)


def gaps(size):
    for n in range(size):
        found = [{"reason": f"Step {n} is not known.", "fix": "Scan.", "hidesTables": n % 4 == 0}]
        coverage = {"lineageMapping_coverage": {"gaps": found}}
        source, target = f"dw.s.t{n // 5}", f"dw.s.t{n + 1}"
        yield load(f"d{n // 20}.t{n}", source, target, read=5, run_facets=coverage)


def areas(size):
    yield from chain(5)
    for area in range(size // 1000):
        yield from list(dag_runs(area))[:52]


#: Each with its large size: of tasks, columns, readers, events, tasks and column edges.
SHAPES: dict[str, tuple[Callable[[int], Iterator[Any]], int]] = {
    "chain": (chain, 2_000),
    "wide": (wide, 3_000),
    "hub": (hub, 3_000),
    "runs": (runs, 20_000),
    "gaps": (gaps, 1_000),
    "areas": (areas, 120_000),
}
FIRST, COLUMN = {"dataset": "dw.s.t0"}, {"dataset": "dw.s.t0", "column": "c1"}
QUESTIONS: list[tuple[str, dict[str, Any]]] = [
    ("/impact", FIRST),
    ("/impact", COLUMN),
    ("/lineage", FIRST | {"direction": "downstream"}),
    ("/lineage", COLUMN | {"direction": "downstream"}),
    ("/lineage", {"dataset": "dw.s.t4", "column": "c1"}),
    ("/graph", FIRST | {"columns": True}),
    ("/graph", COLUMN | {"depth": 1000}),
    ("/graph", {"dag": "d0"}),
    ("/assets/{id}", {"id": "dw.s.t0"}),
    ("/jobs/{id}", {"id": "d0.t1"}),
    ("/tables", {"name": "s.t0"}),
    ("/callers", {"routine": "refresh"}),
    ("/tagged", {"tag": "pii"}),
    ("/tagged", {"dataset": "dw.s.t4"}),
    *(("/search", {"q": text}) for text in ("t1", "c", "t3.c1", "nothing")),
    *((route, FIRST) for route in ("/events", "/runs", "/changes")),
    *(
        (f"/{route}", {})
        for route in (
            *("events", "runs", "assets", "jobs", "namespaces", "coverage", "unused", "tags"),
            *("graph", "tree", "overview", "changes", "gaps", "delivery", "unmapped"),
        )
    ),
]


def filled(folder: Path, events: Iterator[Any]) -> Lab:
    lab = Lab(folder, tags=TAGS)
    for batch in batched(events, 500):
        lab.add(*batch)
    return lab


def cost(lab: Lab, route: str, parameters: dict[str, Any]) -> tuple[float, int]:
    """Seconds, and the answer's bytes."""
    times = []
    for _ in range(3):
        start = time.process_time()
        answer = lab.ask.answer(ROUTES[route], **parameters)
        times.append(time.process_time() - start)
    return min(times), len(answer)


def main() -> None:
    gc.set_threshold(100_000)  # As in the commands and the hub.
    print(f"Those that take over {SLOW * 1000:.0f} ms:\n")
    print("| Store | Question | Answer | Time | Against a tenth |\n|---|---|--:|--:|--:|")
    for name in sys.argv[1:] or SHAPES:
        events, size = SHAPES[name]
        with tempfile.TemporaryDirectory() as folder:
            small, large = (filled(Path(folder, str(n)), events(n)) for n in (size // 10, size))
            for route, parameters in QUESTIONS:
                seconds, answer = cost(large, route, parameters)
                if seconds > SLOW:
                    asked = " ".join([route, *(f"{k}={v}" for k, v in parameters.items())])
                    print(
                        f"| {name} | `{asked}` | {answer / 1000:,.0f} kB | {seconds * 1000:.0f} ms"
                        f" | {seconds / cost(small, route, parameters)[0]:.1f} |",
                        flush=True,
                    )
            small.store.close()
            large.store.close()


if __name__ == "__main__":
    main()
