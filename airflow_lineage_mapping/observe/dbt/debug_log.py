"""The SQL that macros send while a node is compiled, which only dbt's log file holds.

    09:00:01.1 [debug] [Thread-1 (]: Began compiling node model.shop.sales
    09:00:01.2 [debug] [Thread-1 (]: On model.shop.sales: select rate from rates
    09:00:01.3 [debug] [Thread-1 (]: Began executing node model.shop.sales

A node that lacks the first or the last of those lines is left out, and so becomes a gap.
"""

from __future__ import annotations

import re
from pathlib import Path

from airflow_lineage_mapping.observe.commands.shell.values import open_unobserved

_ENTRY = re.compile(
    r"^(?:\x1b\[0m)?[\d:.]{15} \[\w+ *\] \[.*?\]: |^={30} [\d:.]{15} \| [\w-]+ ={30}$", re.MULTILINE
)
_STEP = re.compile(r"(Began compiling node|Began executing node|On) (\S+?):?\s(.*)", re.DOTALL)
_NO_QUERY = re.compile(r"\s*(?:BEGIN|COMMIT|ROLLBACK|Close)\s*")


def queries_in(log: Path, invocation_id: str | None) -> dict[str, list[str]]:
    """By the id of each node that this invocation compiled."""
    try:
        with open_unobserved(log) as file:
            _, _, own = file.read().partition(f" | {invocation_id} =")
    except OSError:
        return {}
    compiling: dict[str, list[str]] = {}
    compiled: dict[str, list[str]] = {}
    for found in filter(None, map(_STEP.match, _ENTRY.split(own))):
        step, node, text = found.groups()
        if step == "Began compiling node":
            compiling.setdefault(node, [])
        elif step == "Began executing node" and node in compiling:
            compiled.setdefault(node, compiling.pop(node))
        elif node in compiling and not _NO_QUERY.fullmatch(text):
            compiling[node].append(text.strip())
    return compiled
