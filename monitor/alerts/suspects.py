"""The tables to check out of turn, so that a cause is known by the time its effect is told."""

from collections.abc import Sequence
from datetime import timedelta

from checks.results import Status
from checks.table import Table
from monitor.alerts.lineage import Lineage
from monitor.board import Board
from monitor.runs import Run

_AT_FAULT = (Status.FAIL, Status.WARN)


def suspects(board: Board, runs: Sequence[Run]) -> list[Table]:
    """Upstream of the tables that have just begun to fail. `runs` are not on the board yet.

    A table with a cron line is left out: someone chose when it may be read.
    """
    newly = [
        run.table.name
        for run in runs
        if run.table.upstream
        and run.status in _AT_FAULT
        and (last := board.runs.get(run.table.name))
        and last.status not in _AT_FAULT
    ]
    if not newly:
        return []
    unchecked = Lineage(board.tables).above(newly) - {run.table.name for run in runs}
    return [
        last.table
        for last in map(board.runs.get, sorted(unchecked))
        if last and last.status not in _AT_FAULT and isinstance(last.table.check_every, timedelta)
    ]
