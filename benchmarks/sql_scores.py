"""How right ``analyze()`` is on the corpus's four suites, beside ``sqlglot.lineage``.

The cases and their scorer are in the folder that LINEAGE_CORPUS names.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

SUITES = ("dialects", "random", "tpch", "tpcds")
ROOT = Path(__file__).parent.parent


def suite_folder() -> Path:
    if not os.environ.get("LINEAGE_CORPUS"):
        sys.exit("Set LINEAGE_CORPUS to the folder that holds sql/score.py and its suites.")
    return Path(os.environ["LINEAGE_CORPUS"], "sql")


def score(tool: str, cases: Path, python: str | Path = sys.executable) -> dict[str, Any]:
    command = [python, suite_folder() / "score.py", "--tool", tool, cases]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([*command, "--json", "--show-failures"], env=environment)
    report: dict[str, Any] = json.loads(printed)
    return report


def main() -> None:
    print("| Suite | Tool | Exactly right | Wrong edges | Direct | Conditional | Rows |")
    print("|---|---|---|---|---|---|---|")
    for suite in SUITES:
        for tool in ("ours", "sqlglot"):
            report = score(tool, suite_folder() / f"{suite}.jsonl")
            shares = " | ".join(
                f"{report[found]}/{report[whole]}"
                for found, whole in (
                    ("found", "edges"),
                    ("conditional_found", "conditional"),
                    ("rows_found", "rows"),
                )
            )
            exact = f"{report['exact']}/{report['cases']}"
            print(f"| {suite} | {tool} | {exact} | {report['wrong']} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
