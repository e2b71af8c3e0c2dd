"""What a script passes to the programs that it starts, as far as reading it can tell."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, TextIO

from airflow_lineage_mapping.event.vocabulary import COMPRESSED_ENDINGS, DATA_ENDINGS, any_of

#: Stands in a text for a piece that only running the script would tell, such as ``$(date)``.
UNKNOWN = "\ufffc"
#: Stands for what the task itself feeds to the process, which is known only when that has ended.
TASK_INPUT = "\ufffb"
MAX_FILE_BYTES = 4_000_000
DATA_FILE = re.compile(f"{any_of(DATA_ENDINGS)}{any_of(COMPRESSED_ENDINGS)}?$", re.I)


class Unreadable(Exception):
    """A command cannot be followed. The message completes "because", and quotes nothing of it."""


def open_unobserved(file: Path) -> TextIO:
    """A path as bytes tells the observer of files that this is not the task's own reading."""
    return open(os.fsencode(file), encoding="utf-8-sig", errors="replace")  # noqa: PTH123


class Stream(NamedTuple):
    """A text, or a file that is read only if its text is needed."""

    text: str = ""
    file: Path | None = None


class Folder(NamedTuple):
    """A working directory, and the files that the script has written by then."""

    path: str
    written: dict[Path, str]

    def locate(self, name: str) -> Path:
        return Path(os.path.normpath(Path(self.path, name)))

    def read(self, stream: Stream) -> str:
        if stream.file is None:
            return stream.text
        if stream.file in self.written:
            return self.written[stream.file]
        try:
            # Reading a pipe or a device would take from the task, or wait for ever.
            if stream.file.is_file() and stream.file.stat().st_size <= MAX_FILE_BYTES:
                with open_unobserved(stream.file) as file:
                    return file.read()
        except (OSError, ValueError):
            pass
        return "" if stream.file == Path(os.devnull) else UNKNOWN

    def read_file(self, name: str) -> str:
        return self.read(Stream(file=self.locate(name)))


class Invocation(NamedTuple):
    """One start of a program."""

    words: list[str]
    environment: dict[str, str]
    folder: Folder
    stdin: Stream
    #: The file that its output is redirected to.
    stdout: Path | None = None

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]
