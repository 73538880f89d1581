"""What one table's passes would read, and what that would cost."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from tablewatch.checks.table import Table
from tablewatch.checks.wording import size
from tablewatch.monitor.engines.engine import Engine

MONTH = timedelta(days=30)


@dataclass
class Read:
    """A statement, or with no `sql` a billed look at metadata."""

    engine: Engine[Any]
    when: str
    runs_per_month: float
    sql: str | None
    bytes: int | None = None

    @property
    def monthly_bytes(self) -> int:
        return round((self.bytes or 0) * self.runs_per_month)

    def dollars(self, amount: int) -> float:
        tariff = self.engine.source.tariff
        return tariff.dollars(amount) if tariff else 0


@dataclass
class Plan:
    """A forecast of what one table's passes would run and cost."""

    table: Table
    first: list[Read] = field(default_factory=list)
    """On the first pass, with nothing stored."""
    later: list[Read] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    billed: bool = False
    cost_warnings: list[str] = field(default_factory=list)
    arrival: str | None = None
    """What has been learned of when its rows come, where that is not set."""

    @property
    def first_bytes(self) -> int | None:
        return sum(read.bytes or 0 for read in self.first) if self._priced else None

    @property
    def monthly_bytes(self) -> int | None:
        return sum(read.monthly_bytes for read in self.later) if self._priced else None

    @property
    def monthly_dollars(self) -> float | None:
        return sum(r.dollars(r.monthly_bytes) for r in self.later) if self._priced else None

    @property
    def warnings(self) -> list[str]:
        return self.cost_warnings + [
            f"{read.when}, {size(read.bytes)} is {tariff.excess(tariff.per_query)}"
            for read in (*self.first, *self.later)
            if (tariff := read.engine.source.tariff)
            and read.bytes
            and read.bytes > tariff.per_query.amount
        ]

    @property
    def _priced(self) -> bool:
        return self.billed and not self.errors
