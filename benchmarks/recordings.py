"""Column edges in real schedulers' recorded events, as Airflow wrote them and once enriched."""

import json

from benchmarks.sql_scores import suite_folder
from tests.enrich.support import Stage
from tests.enrich.test_recordings import found_edges, task_of, true_edges
from tests.support.events import read_events


def main() -> None:
    folder = suite_folder().with_name("events")
    answers = json.loads((folder / "truth.json").read_text())
    truth = true_edges(answers)
    # Stock events do not say which columns only steer, so those are not held against them.
    steering = true_edges({job: {"direct": a.get("conditional", {})} for job, a in answers.items()})
    print("| Recording | Events | True edges found | Wrong edges |\n|---|---|--:|--:|")
    for recording in ("airflow3", "airflow2"):
        stock = read_events(folder / f"{recording}.jsonl")
        rows = ("Stock", stock, steering), ("Enriched", Stage().all(stock), set())
        for name, events, excused in rows:
            found = {(task_of(job), edge) for job, edge in found_edges(events)}
            right = f"{len(found & truth)} of {len(truth)}"
            print(f"| {recording} | {name} | {right} | {len(found - truth - excused)} |")


if __name__ == "__main__":
    main()
