"""A request to measure one table, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from tablewatch.checks.measures import Cells, Measure
from tablewatch.checks.periods import Span
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost

if TYPE_CHECKING:
    from tablewatch.monitor.sql.branches import Branch
    from tablewatch.monitor.sql.table_sql import TableSql

Needs = dict[Measure[Any], tuple[Span, ...]]


class Lookup(NamedTuple):
    """Another table of the same source, as one measure joins it."""

    layout: Layout
    sql: str
    """A SELECT, in which `RELATION` stands for that table."""
    fingerprint: str | None
    """Differs whenever its rows do. None if nothing can promise that."""


@dataclass(frozen=True, eq=False)
class Scan:
    """What is to be measured in one table. Engines never change it."""

    table: Table
    layout: Layout
    table_sql: "TableSql"
    at: datetime
    needs: Needs = field(default_factory=dict)
    """Each measure's spans are in order and do not overlap."""
    lookups: dict[Measure[Any], Lookup] = field(default_factory=dict)
    is_follow_up: bool = field(default=False, kw_only=True)
    """It only explains a failure, so no verdict waits on it."""

    def part(self, needs: Needs) -> "Scan":
        return replace(self, needs=needs)

    def branches(self) -> tuple["Branch", ...]:
        from tablewatch.monitor.sql.branches import compile_branches  # it imports sqlglot

        return compile_branches(self.table_sql, tuple(self.needs.items()), self.at)


@dataclass(eq=False)
class ScanResult:
    """What a scan found and what it cost. It belongs to the thread that makes or receives it."""

    cells: dict[Measure[Any], dict[Span, Cells]] = field(default_factory=dict)
    """A span with no rows may be left out."""
    errors: dict[Measure[Any], SourceError] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)
    touched: set[Span] = field(default_factory=set)
    """The spans in which rows were read."""

    @classmethod
    def failed(cls, scan: Scan, error: SourceError) -> "ScanResult":
        return cls(errors=dict.fromkeys(scan.needs, error))

    def add(self, *others: "ScanResult") -> None:
        for other in others:
            for measure, cells in other.cells.items():
                self.cells.setdefault(measure, {}).update(cells)
            self.errors |= other.errors
            self.cost.add(other.cost)
            self.touched |= other.touched

    def take(self, branch: "Branch", found: Mapping[Span, list[Cells]], layout: Layout) -> None:
        """Records the values in a branch's rows."""
        self.touched.update(span for span, rows in found.items() if any(rows[0]))
        if layout.informative:  # a search for repeats returns nothing for a clean span
            self.touched.update(s for s in branch.spans if any(p.rows for p in layout.touching(s)))
        cells = [self.cells.setdefault(measure, {}) for measure in branch.measures]
        for span, rows in found.items():
            for by_span, read in zip(cells, branch.read(rows), strict=True):
                by_span[span] = read
