"""Patch a library when the task loads it, so that a task that does not use it pays nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from airflow_lineage_mapping.observe.recorder import note_broken_patch

Patch = Callable[[Any], None]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_STACK_SLOTS = 16_384
_waiting: dict[str, list[Patch]] = {}


def when_imported(name: str, patch: Patch) -> None:
    """Call ``patch`` with a module: now if it is loaded, or else straight after its code has run.

    A patch that raises does not fail the import. It becomes a gap of this and each later task.
    """
    if module := sys.modules.get(name):
        _apply(patch, module)
        return
    _waiting.setdefault(name, []).append(patch)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _apply(patch: Patch, module: ModuleType) -> None:
    try:
        patch(module)
    except Exception as error:
        note_broken_patch(module.__name__, error)


def _with_stack_room(function: _Function) -> _Function:
    """Keep the calls below a function in one block of Python's stack.

    Python maps that stack in blocks of 16 KB, and unmaps one as soon as its first frame returns. So
    a frame of ours in a long import can move a busy loop onto an edge: pandas then took 50 ms more.
    A frame too large for a block gets the next power of two, and leaves half of it to the others.
    """
    function.__code__ = function.__code__.replace(co_stacksize=_STACK_SLOTS)
    return function


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        # Only those behind us: another hook of this kind, in front, would ask us again.
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module's code runs."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    @_with_stack_room
    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _waiting.pop(module.__name__, ()):
            _apply(patch, module)
