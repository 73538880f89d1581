"""Looks twice at a loss of rows, which may be only a table that is being emptied and refilled."""

import threading
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from tablewatch.checks.results import Status
from tablewatch.monitor.model.runs import Run

SECOND_LOOK = timedelta(minutes=10)
"""How long after the first, if the table's next turn comes no sooner."""


class DoubtedLosses:
    """The tables whose last turn found rows gone. Their earlier results stand until the next."""

    def __init__(self) -> None:
        self._since: dict[str, datetime] = {}
        self._lock = threading.Lock()

    def news(self, runs: Sequence[Run], earlier: Mapping[str, Run], routine: bool) -> list[Run]:
        """The runs to publish. One that was asked for, and so is not `routine`, always is."""
        news = []
        with self._lock:
            for run in runs:
                name = run.table.unique_name
                is_second_look = self._since.pop(name, None) is not None
                is_new_loss = name in earlier and _losses(run) - _losses(earlier[name])
                if routine and is_new_loss and not is_second_look:
                    self._since[name] = run.at
                else:
                    news.append(run)
        return news

    def due(self, watched: Collection[str], now: datetime) -> list[str]:
        """The tables to look at again. Their wait starts over, in case a writer is in the way."""
        with self._lock:
            self._since = {name: since for name, since in self._since.items() if name in watched}
            due = [name for name, since in self._since.items() if now - since >= SECOND_LOOK]
            self._since.update(dict.fromkeys(due, now))
            return due


def _losses(run: Run) -> set[str]:
    """The partitions that have lost rows."""
    reporting = {check.name for check in run.table.checks if check.reports_losses}
    return {
        label
        for result in run.results
        if result.check in reporting and result.status in (Status.FAIL, Status.WARN)
        for label in result.partitions
    }
