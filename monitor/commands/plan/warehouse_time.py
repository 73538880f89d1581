"""What plans would cost on the sources that bill for time, which no dry run can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from tablewatch.checks.wording import count, duration
from tablewatch.monitor.commands.plan.model import MONTH, Plan
from tablewatch.monitor.engines.tariff import Tariff
from tablewatch.monitor.model.budget import Unit
from tablewatch.monitor.runner.runner import Runner

WAREHOUSE_ASSUMPTIONS = (
    'A warehouse is woken for each load or pass that reads, as often as "wake_every" allows.',
    'It then idles until it stops, at "dollars_per_hour". The queries\' own time comes on top.',
)


@dataclass(frozen=True)
class WarehouseTime:
    """A forecast of one source's wake-ups."""

    source: str
    tariff: Tariff
    wake_ups_per_day: int
    seconds_each: int

    @property
    def seconds_per_day(self) -> int:
        return self.wake_ups_per_day * self.seconds_each

    @property
    def monthly_dollars(self) -> float:
        return self.tariff.dollars(self.seconds_per_day * MONTH.days)

    @property
    def warning(self) -> str | None:
        cap = self.tariff.per_day
        if self.seconds_per_day <= cap.amount:
            return None
        taken = Unit.SECONDS.spell(self.seconds_per_day)
        return f"{self.source}: a day's wake-ups take up to {taken}, {self.tariff.excess(cap)}"

    def as_json(self) -> dict[str, object]:
        return {
            "source": self.source,
            "wake_ups_per_day": self.wake_ups_per_day,
            "seconds_each": self.seconds_each,
            "monthly_dollars": round(self.monthly_dollars, 4),
        }

    def __str__(self) -> str:
        return (
            f"{self.source}: up to {count(self.wake_ups_per_day, 'wake-up')} a day, each billed"
            f" for {duration(timedelta(seconds=self.seconds_each))} and its queries"
        )


def warehouse_times(runner: Runner, plans: Sequence[Plan]) -> Iterator[WarehouseTime]:
    for name, source in runner.engines.sources.items():
        own = [plan for plan in plans if plan.table.source == name and not plan.errors]
        if own and source.tariff and (wake_ups := runner.engines.get(name).billing.wake_ups()):
            wanted = sum(read.runs_per_month for plan in own for read in plan.later) / MONTH.days
            per_day = min(wanted, timedelta(days=1) / wake_ups.pause)
            yield WarehouseTime(name, source.tariff, max(round(per_day), 1), wake_ups.seconds)
