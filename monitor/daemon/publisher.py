"""Hands finished runs to everything that follows them."""

import logging
from collections.abc import Sequence
from datetime import datetime

from checks.results import Result, Status
from monitor.alerts.service import Alerts
from monitor.board import Board
from monitor.daemon.logs import log, survived
from monitor.metrics.service import Metrics
from monitor.runs import Run
from monitor.store import Store, history

_QUIET = (Status.PASS, Status.SKIPPED)


class Publisher:
    def __init__(self, board: Board, store: Store, metrics: Metrics, alerts: Alerts) -> None:
        self._board, self._store, self._metrics, self._alerts = board, store, metrics, alerts

    def publish(self, runs: Sequence[Run], now: datetime) -> None:
        with survived("update incidents"):
            self._alerts.observe(runs, now)
        changed = [run for run in runs if self._note(run)]
        self._metrics.record(runs)
        if changed:
            with survived("store the checks' history"), self._store.write() as connection:
                history.record(connection, changed)

    def _note(self, run: Run) -> bool:
        """Puts a run on the board, logs what is new in it, and says whether anything is."""
        name = run.table.name
        last = self._board.runs.get(name)
        self._board.runs[name] = run
        if run.status not in (Status.FAIL, Status.ERROR):
            self._board.last_success[name] = run.at
        before = {r.check: (r.status, r.partitions) for r in last.results} if last else {}
        news = [r for r in run.results if before.get(r.check) != (r.status, r.partitions)]
        for result in news:
            was = before.get(result.check, (Status.PASS,))[0]
            if result.status not in _QUIET or was not in _QUIET:
                _log(result)
        return bool(news)


def _log(result: Result) -> None:
    fields = {"table": result.table, "check": result.check, "status": result.status}
    level = logging.INFO if result.status in _QUIET else logging.WARNING
    log.log(level, "%s %s %s: %s", *fields.values(), result.message, extra={"fields": fields})
