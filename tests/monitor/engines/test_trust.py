"""How long a server's change signal is believed."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.checks.evidence import Facts
from tablewatch.checks.schema import Schema
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.server.trust import Signal, Survey, Trust

START = datetime(2026, 7, 1, tzinfo=UTC)
SMALL, LARGE, HUGE = 10, 10**6, 10**8
TURNS = range(10, 13 * 60, 10)


class Watched:
    """One table, and the minutes at which its judged and its old partitions were read again."""

    def __init__(self, size=SMALL, prunes=False):
        self.size, self.prunes, self.state = size, prunes, {}
        self.piece = None
        self.look(0)
        self.judged, self.history = [], []

    def get(self, keys):
        return json.loads(json.dumps(self.state))

    def put(self, values):
        self.state |= values

    def look(self, minute, value=0, removals=0, routine=True, **server):
        layout = Layout("t", Facts(Schema(())), size=self.size)
        signals = {"": Signal(value, removals=removals)}
        survey = Survey(layout, signals, prunes=self.prunes, **{"commits": 0, **server})
        trust = Trust(START + timedelta(minutes=minute), routine)
        before, [self.piece] = self.piece, trust.layouts({"t": survey}, self)["t"].pieces
        if before and before.fingerprint != self.piece.fingerprint:
            self.judged.append(minute)
        if before and before.history != self.piece.history:
            self.history.append(minute)


def test_a_server_with_no_commit_is_never_read_again():
    table = Watched()
    table.look(10**6, lagging=True, routine=False)
    assert table.judged == table.history == []


@pytest.mark.parametrize(("size", "every"), [(SMALL, 60), (LARGE, 360)])
def test_a_signal_that_may_lag_is_trusted_only_so_long(size, every):
    table = Watched(size)
    for minute in TURNS:
        table.look(minute, commits=minute, lagging=True)
    assert table.judged == table.history == list(range(every, TURNS.stop, every))


def test_a_command_trusts_only_a_signal_that_does_not_lag_and_that_for_a_day():
    table = Watched(LARGE)
    table.look(1, commits=1, routine=False)
    table.look(2, commits=2, routine=False, lagging=True)
    table.look(2 + 24 * 60, commits=3, routine=False)
    assert table.judged == [2, 2 + 24 * 60]


@pytest.mark.parametrize(
    ("size", "prunes", "judged", "history"),
    [
        (SMALL, False, 10, 10),
        (LARGE, True, 10, 360),
        (LARGE, False, 60, 360),
        (HUGE, True, 60, 360),
    ],
)
@pytest.mark.parametrize("has_signal", [True, False])
def test_the_pace_of_a_table_that_is_written_all_day(size, prunes, judged, history, has_signal):
    table = Watched(size, prunes)
    for minute in TURNS:
        table.look(minute, minute if has_signal else None, removals=minute, commits=None)
    assert table.judged == list(range(judged, TURNS.stop, judged))
    assert table.history == list(range(history, TURNS.stop, history))


def test_a_load_is_read_once_it_has_ended_and_old_partitions_catch_up():
    table = Watched(LARGE)
    for minute in TURNS:
        table.look(minute, min(minute, 20), commits=min(minute, 20))
    assert (table.judged, table.history) == ([30], [360])


def test_a_command_recounts_old_partitions_after_a_removal():
    table = Watched(LARGE)
    table.look(1, value=1, commits=1, routine=False)
    table.look(2, value=2, commits=2, routine=False, removals=1)
    assert (table.judged, table.history) == ([1, 2], [2])


@pytest.mark.parametrize("doubt", [{"lagging": True}, {"removals": None}])
def test_a_command_recounts_them_unless_it_knows_that_rows_were_only_added(doubt):
    table = Watched(LARGE)
    table.look(1, value=1, commits=1, routine=False, recounts=False, **doubt)
    table.look(2, value=1, commits=1, routine=False, **doubt)
    table.look(3, value=1, commits=1, routine=False, **doubt)
    assert (table.judged, table.history) == ([1], [2])
