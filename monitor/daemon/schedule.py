"""When tables run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zlib import crc32
from zoneinfo import ZoneInfo

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from checks import names
from checks.cron import Cron
from checks.periods import EPOCH
from checks.table import Table

GROUP_SIZE = 250
UNTIERED = 10


@dataclass(frozen=True)
class Turns(BaseTrigger):  # type: ignore[misc]  # APScheduler has no types
    """A cron line in a zone, or an interval that starts some `phase` (0 to 1) of the way in."""

    every: timedelta | Cron
    zone: ZoneInfo = ZoneInfo("UTC")  # noqa: RUF009  # immutable
    phase: float = 0

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        """Counts from `now`, so that the turns missed in a pause collapse into one."""
        after = max(previous or now, now)
        if isinstance(self.every, Cron):
            return self.every.after(after, self.zone)
        return after + self.every - (after - EPOCH - self.every * self.phase) % self.every


@dataclass(frozen=True)
class Group:
    """Tables that take their turns together, to share metadata calls and billed jobs."""

    source: str
    tier: int
    turns: Turns
    tables: tuple[str, ...]


def groups(tables: Iterable[Table]) -> list[Group]:
    """Most important first. A schema's tables are neighbours, and restarts keep each phase."""
    alike = defaultdict(list)
    for table in sorted(tables, key=lambda table: names.split(table.name)[:-1]):
        key = table.tier or UNTIERED, table.source, table.check_every, table.timezone
        alike[key].append(table.name)
    found = [
        Group(
            source,
            tier,
            Turns(every, zone, crc32(repr((source, tier, start)).encode()) / 2**32),
            tuple(members[start : start + GROUP_SIZE]),
        )
        for (tier, source, every, zone), members in alike.items()
        for start in range(0, len(members), GROUP_SIZE)
    ]
    return sorted(found, key=lambda group: group.tier)


Task = Callable[[datetime], None]
"""Is given the time at which it was due, and must return at once."""


class Scheduler:
    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},  # tasks only queue work
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)

    def add(self, turns: Turns, task: Task) -> Callable[[], None]:
        """Returns the function that removes the task."""

        def fire() -> None:
            task(self._scheduler.get_job(job.id).next_run_time)

        job = self._scheduler.add_job(fire, turns)
        return job.remove  # type: ignore[no-any-return]

    def realign(self) -> None:
        """After the clock is set back, every next turn would otherwise be far away."""
        for job in self._scheduler.get_jobs():
            job.reschedule(job.trigger)
