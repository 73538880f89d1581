"""What the daemon watches at one moment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tablewatch.checks.table import Table
from tablewatch.monitor.config.daemon import DaemonConfig


@dataclass(frozen=True)
class Watchlist:
    """A snapshot of the configuration and its tables. A change makes the next generation."""

    config: DaemonConfig
    tables: Mapping[str, Table] = field(default_factory=dict)
    generation: int = 0
    changed_in: Mapping[str, int] = field(default_factory=dict)
    """The generation in which each table, or its source, last changed."""

    def followed_by(self, config: DaemonConfig, tables: Mapping[str, Table]) -> "Watchlist":
        before, generation = self.config.sources, self.generation + 1
        unmoved = {name for name, source in config.sources.items() if before.get(name) == source}
        current, changed_in = dict(tables), dict.fromkeys(tables, generation)
        for name, table in tables.items():
            old = self.tables.get(name)
            if old is None or table.source not in unmoved:
                continue
            if old is table or old == table:
                current[name], changed_in[name] = old, self.changed_in[name]
            elif old.replace(upstream=()) == table.replace(upstream=()):  # no result depends on it
                changed_in[name] = self.changed_in[name]
        return Watchlist(config, current, generation, changed_in)

    def unchanged_since(self, generation: int, name: str) -> bool:
        """Whether what was found out about a table in that generation still holds."""
        return name in self.tables and self.changed_in[name] <= generation

    def select(self, names: Iterable[str]) -> list[Table]:
        """Leaves out the tables that are no longer watched."""
        return [self.tables[name] for name in dict.fromkeys(names) if name in self.tables]
