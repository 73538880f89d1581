"""Counts errors in a row, so that one which soon passes is never reported."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.checks.results import Status
from tablewatch.monitor.model.runs import Run

SOURCE = ""
"""Stands for a check's name where the whole source was out of reach."""
_PATIENCE = timedelta(hours=1)
"""An error that is this old is reported, so that a daily check does not get days of tries."""


class _Streak(NamedTuple):
    runs: int
    since: datetime


class ErrorStreaks:
    """The errors that each table's latest runs have had without a break, by check."""

    def __init__(self) -> None:
        self._streaks: dict[str, dict[str, _Streak]] = {}

    def __contains__(self, table: str) -> bool:
        return table in self._streaks

    def count(self, run: Run, tries: int) -> dict[str, datetime]:
        """Takes in a run. Returns the errors that have had their tries, and when each began."""
        before, streaks = self._streaks.pop(run.table.unique_name, {}), {}
        checks = [result.check for result in run.results if result.status is Status.ERROR]
        for check in [SOURCE] if run.unreachable else checks:
            runs, since = before.get(check, (0, run.at))
            streaks[check] = _Streak(runs + 1, since)
        if streaks:
            self._streaks[run.table.unique_name] = streaks
        return {
            check: since
            for check, (runs, since) in streaks.items()
            if runs >= tries or run.at - since >= _PATIENCE
        }

    def was_unreachable(self, table: str) -> bool:
        return SOURCE in self._streaks.get(table, {})

    def forget(self, is_over: Callable[[str], bool]) -> None:
        self._streaks = {name: own for name, own in self._streaks.items() if not is_over(name)}
