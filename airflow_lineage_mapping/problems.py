"""What is wrong with a user's input, as fields, so that every face prints the same thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part)
        return f"{place} {self.cause}\n  Fix: {self.fix}".lstrip()


class UserError(Exception):
    """Something that the user can put right. The CLI prints it without a traceback."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def refuse(problem: Problem) -> NoReturn:
    raise UserError(problem)


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Names for a message: ``a, b and 3 more``."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
