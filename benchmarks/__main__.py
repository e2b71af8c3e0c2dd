"""Run every benchmark, or those that are named, each in a process of its own."""

import subprocess
import sys

BENCHMARKS = (
    *("task_time", "task_wait", "observing", "dag_wall_time"),
    *("throughput", "hub", "backlog", "delivery"),
    *("sql_scores", "sql_speed", "sql_growth", "long_script", "recordings"),
    *("enrich", "masking", "mapping", "importing", "scan"),
    *("start", "queries", "query_shapes", "page", "wide"),
)

chosen = sys.argv[1:] or BENCHMARKS
if unknown := set(chosen).difference(BENCHMARKS):
    sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
failed = []
for name in chosen:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"\nFailed: {', '.join(failed)}." if failed else 0)
