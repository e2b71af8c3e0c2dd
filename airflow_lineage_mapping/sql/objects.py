"""The views, routines, triggers and synonyms that exist at this point of a script.

What the script has created or dropped comes before what the caller says the database holds.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_lineage_mapping.sql.result import ObjectKind, Objects, SchemaObject


class Registry:
    def __init__(self, stored: Objects | None) -> None:
        self._stored = stored
        self._answers: dict[str, Sequence[SchemaObject]] = {}
        #: The script's routines, triggers and synonyms, by kind and name in lower case.
        self.changed: dict[tuple[ObjectKind, str], SchemaObject] = {}
        self._triggers: dict[str, dict[str, SchemaObject]] = {}

    def put(self, made: SchemaObject) -> None:
        self.changed[made.kind, made.name.lower()] = made
        if made.kind == "trigger" and made.parent:
            self._triggers.setdefault(made.parent.lower(), {})[made.name.lower()] = made

    def recall(self, member: SchemaObject) -> None:
        """A routine that the database holds within a package."""
        self._answers[member.name] = [member]

    def _ask(self, name: str) -> Sequence[SchemaObject]:
        if name not in self._answers:
            if self._stored is None:
                return ()
            answer = self._stored(name)
            if not answer and name != name.lower():
                answer = self._stored(name.lower())
            self._answers[name] = [found for found in answer or () if not found.dropped]
        return self._answers[name]

    def relation(self, name: str) -> SchemaObject | None:
        """The table, view or synonym of that name."""
        if own := self.changed.get(("synonym", name.lower())):
            return None if own.dropped else own
        for found in self._ask(name):
            if found.kind not in ("routine", "trigger"):
                return found
        return None

    def routines(self, name: str) -> list[SchemaObject]:
        if own := self.changed.get(("routine", name.lower())):
            return [] if own.dropped else [own]
        return [found for found in self._ask(name) if found.kind == "routine"]

    def triggers(self, table: str) -> list[SchemaObject]:
        every = {found.name.lower(): found for found in self._ask(table) if found.kind == "trigger"}
        every |= self._triggers.get(table.lower(), {})
        return [trigger for trigger in every.values() if not trigger.dropped]
