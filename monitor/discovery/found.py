"""What discovery has found in one source, as the store keeps it."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from tablewatch.monitor.discovery.inferred import Inferred, Settings
from tablewatch.monitor.engines.source import EngineState

_NOTE = "discovery"


@dataclass(frozen=True)
class Found:
    """A source's discovered tables, and what is known of each."""

    matches: dict[str, list[str]] = field(default_factory=dict)
    """Each glob's tables, with those that have vanished."""
    has_matched: dict[str, bool] = field(default_factory=dict)
    """The globs that have ever had a table."""
    inferences: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each table's `Inferred`, as JSON."""
    starts: dict[str, str | None] = field(default_factory=dict)
    """The first hour of each table that appeared under a glob. None until it has been looked up."""
    vanished: dict[str, bool] = field(default_factory=dict)
    """The tables that the source no longer lists."""

    @classmethod
    def load(cls, state: EngineState) -> Self:
        note = _upgraded(state.get([_NOTE]).get(_NOTE, {}))
        return cls(*(note.get(each.name, {}) for each in fields(cls)))

    def save(self, state: EngineState) -> None:
        state.put({_NOTE: vars(self)})

    def inferred(self) -> dict[str, Inferred]:
        return {name: Inferred(**each) for name, each in self.inferences.items()}

    def about(self, table: str) -> object:
        """Equal while nothing new is known of the table."""
        return self.inferences.get(table), self.starts.get(table), self.vanished.get(table)


def _upgraded(note: dict[str, Any]) -> dict[str, Any]:
    """The first release kept bare settings, and none for a table with an entry of its own."""
    if "inferred" not in note:
        return note
    settings: Settings = {name: {} for matches in note["matches"].values() for name in matches}
    settings |= note.pop("inferred")
    inferences = {name: Inferred.of_first_release(s).as_json() for name, s in settings.items()}
    return note | {"inferences": inferences}
