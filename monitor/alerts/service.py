"""The daemon's one handle on incidents and alerts."""

from collections.abc import Sequence
from datetime import datetime

from monitor.alerts.settings import AlertSettings
from monitor.board import Board
from monitor.runner import Runner
from monitor.runs import Run


class Alerts:
    """Exists only while this process is the leader."""

    def __init__(self, settings: AlertSettings, board: Board, runner: Runner) -> None:
        self._settings, self._board, self._runner = settings, board, runner

    def configure(self, settings: AlertSettings) -> None:
        """Called after each reload, and each time that the watched tables change."""
        self._settings = settings

    def observe(self, runs: Sequence[Run], now: datetime) -> None:
        """Called from the sources' worker threads, after each batch."""

    def tick(self, now: datetime) -> None:
        """Called every second from one thread, which it may block while it delivers."""

    def prune(self, now: datetime) -> None:
        """Called about once an hour."""
