"""Durations as people write them: ``500ms``, ``10s``, ``1h30m``, ``30d``, or bare seconds."""

from __future__ import annotations

import re
from datetime import timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER})\s*(ms|[smhdw])\s*")


def parse_duration(value: str | float) -> timedelta:
    text = str(value).strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    if not text or _PART.sub("", text):
        raise ValueError(f'"{value}" is not a duration such as 500ms, 10s, 5m, 2h or 30d')
    return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in _PART.findall(text)))


def format_duration(seconds: float) -> str:
    """To one decimal, in the largest unit that fits: ``1.5h``."""
    unit = next((unit for unit in "dhm" if seconds >= _SECONDS[unit]), "s")
    return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"
