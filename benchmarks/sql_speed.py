"""Total CPU time on TPC-DS read as PostgreSQL, against ``sqlglot.lineage`` and DataHub's parser.

Each round is a new process that sees each query once, so no cache of results helps. The best of
three rounds counts. DataHub pins its own sqlglot, so it gets an environment under .envs/.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sql_scores import ROOT, score, suite_folder

DATAHUB = "acryl-datahub[sql-parser]==1.7.0.19"
ROUNDS = 3


def datahub_python() -> Path:
    uv, folder = [sys.executable, "-m", "uv", "--quiet"], ROOT / ".envs" / "datahub"
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, DATAHUB], check=True)
    return folder / "bin" / "python"


def main() -> None:
    lines = (suite_folder() / "tpcds.jsonl").read_text().splitlines()
    tools = {"ours": sys.executable, "sqlglot": sys.executable, "datahub": datahub_python()}
    with tempfile.TemporaryDirectory() as folder:
        cases = Path(folder, "tpcds.jsonl")
        as_postgres = (json.loads(line) | {"dialect": "postgres"} for line in lines)
        cases.write_text("\n".join(map(json.dumps, as_postgres)))
        rounds = [[score(tool, cases, tools[tool]) for tool in tools] for _ in range(ROUNDS)]
    best = [min(reports, key=lambda r: r["total_ms"]) for reports in zip(*rounds, strict=True)]
    print("| Tool | Total CPU | Median query | Exactly right | Times ours |")
    print("|---|---|---|---|---|")
    for report in best:
        print(
            f"| {report['tool']} | {report['total_ms'] / 1000:.2f} s | {report['p50_ms']:.1f} ms"
            f" | {report['exact']}/{report['cases']}"
            f" | {report['total_ms'] / best[0]['total_ms']:.1f} |"
        )


if __name__ == "__main__":
    main()
