"""Waits for a partition to be there and to pass its checks."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.checks.arrival.lateness import usually_here
from tablewatch.checks.periods import ALL, Period, Span, parse_label
from tablewatch.checks.table import Table
from tablewatch.checks.types.registry import parse_check
from tablewatch.checks.wording import iso
from tablewatch.monitor.model.errors import SourceError, UserError
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.store import accepted

_PRESENT = parse_check({"type": "zero_rows", "name": "present"})
_LONGEST_PAUSE = timedelta(minutes=2)


class Poll(NamedTuple):
    """The outcome of one look at a partition."""

    obstacles: tuple[str, ...]
    """Why the partition is not ready; empty if it is."""
    warnings: tuple[str, ...] = ()


class Sensor:
    """A watch on one partition, until it is there and passes its checks."""

    def __init__(self, runner: Runner, table: Table, label: str | None) -> None:
        self.runner, self.table, self.span = runner, table, span_of(table, label)
        checks = [
            check
            for check in table.checks
            if (check.judges_backfills or not table.partition)
            and (check.type != _PRESENT.type or check.where)
        ]
        self._presence = table.replace(listed_checks=(_PRESENT,))
        self._whole = table.replace(listed_checks=(_PRESENT, *checks))
        self._seen = self._used_warehouse = False

    def poll(self, at: datetime) -> Poll:
        calendar = self.table.calendar
        if calendar.window and at < (due := calendar.due_at(self.span)):
            return Poll((f"the window is still being loaded until {iso(due)}",))
        acceptances = accepted.of(self.runner.store, self.table)
        if any(each.partition_label == self.span.label for each in acceptances):
            return self._run(self._presence, at)._replace(warnings=("accepted, so not checked",))
        if not self._seen:  # nothing else is worth paying for until there are rows
            if (poll := self._run(self._presence, at)).obstacles:
                return poll
            self._seen = True
        return self._run(self._whole, at)

    def polls(
        self,
        timeout: timedelta,
        interval: timedelta | None,
        now: Callable[[], datetime],
        sleep: Callable[[float], None],
    ) -> Iterator[Poll]:
        """Polls until the partition is ready, or once more when the time is up."""
        began = at = now()
        while True:
            yield (poll := self.poll(at))
            done = now()
            left = began + timeout - done
            if not poll.obstacles or left <= timedelta(0):
                return
            pause = max(min((done - began) / 10, _LONGEST_PAUSE), self.least_rest(at))
            sleep(min(interval or pause, left).total_seconds())
            at = now()

    def least_rest(self, at: datetime) -> timedelta:
        """After the poll at `at`. If every poll needs the warehouse, it must get time to sleep."""
        rest, pause = self._warehouse_rest(at), self.table.traits.reads.poll_pause
        used_before, self._used_warehouse = self._used_warehouse, bool(rest)
        return max(pause, rest) if used_before else pause

    def _warehouse_rest(self, at: datetime) -> timedelta:
        try:
            return self.runner.engines.get(self.table.source).billing.rest_after(at)
        except SourceError:  # the poll has said why
            return timedelta(0)

    def _run(self, table: Table, at: datetime) -> Poll:
        (run,) = self.runner.run([table], at, partition=self.span.label)
        obstacles: list[str] = []
        warnings: list[str] = []
        for check, result in zip(table.checks, run.results, strict=True):
            if not result.status.well:
                said = result.message if check is _PRESENT else f"{check.name}: {result.message}"
                (warnings if check.severity == "warn" else obstacles).append(said)
        if table is self._whole and (loading := self._still_loading(run)):
            obstacles.append(loading)
        return Poll(tuple(obstacles), tuple(warnings))

    def _still_loading(self, run: Run) -> str | None:
        expected = run.timetable and run.timetable.find(self.span.label)
        if not expected or expected.readable <= run.at or self.table.calendar.spec.ready_flag:
            return None
        habit = usually_here(expected, self.table.calendar)
        return f"{self.span.label} is still being loaded" + (habit and f"; {habit}")


def span_of(table: Table, label: str | None) -> Span:
    """The partition that a person's label names."""
    if table.partition is None:
        if label not in (None, ALL.label):
            raise UserError(f'{table.name} has no "partition": leave out --partition')
        return ALL
    if label is None:
        raise UserError(f"{table.name} is partitioned: say which one with --partition")
    calendar = table.calendar
    try:
        span = calendar.span(calendar.parse(label))
    except (ValueError, OverflowError) as error:
        raise UserError(f"--partition: {error}") from None
    written = parse_label(label)[1]
    if written is not Period.HOUR and written.length > (
        calendar.window or table.partition.every.length
    ):
        raise UserError(
            f'--partition: "{label}" is a whole {written}: name one partition, as in "{span.label}"'
        )
    return span
