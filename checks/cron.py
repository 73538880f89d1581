"""Cron lines, with the semantics of standard cron."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Cron:
    """A schedule, written as a line of a crontab."""

    line: str

    @classmethod
    def parse(cls, text: str) -> "Cron":
        line = _NICKNAMES.get(text.strip().lower().removeprefix("@"), " ".join(text.split()))
        if len(line.split()) != 5:
            raise ValueError(f'"{text}" is not a cron line: write five fields, as in "0 2 * * *"')
        try:
            next(CronSim(line, datetime(2000, 1, 1)))
        except (CronSimError, StopIteration) as error:
            reason = str(error) or "it never fires"
            raise ValueError(f'"{text}" is not a cron line: {reason}') from None
        return cls(line)

    def after(self, moment: datetime, zone: tzinfo) -> datetime:
        """The first run strictly after `moment`."""
        return next(run for run in self._runs(moment, zone, reverse=False) if run > moment)

    def until(self, moment: datetime, zone: tzinfo) -> datetime:
        """The last run at or before `moment`."""
        # Starting late covers a run in the first copy of an hour that the clocks repeat.
        runs = self._runs(moment + timedelta(hours=1, seconds=1), zone, reverse=True)
        return next(run for run in runs if run <= moment)

    def _runs(self, moment: datetime, zone: tzinfo, reverse: bool) -> Iterator[datetime]:
        return (run.astimezone(UTC) for run in CronSim(self.line, moment.astimezone(zone), reverse))
