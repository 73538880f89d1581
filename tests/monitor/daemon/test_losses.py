"""A leader that watches a real DuckDB table while a partition is deleted, and perhaps refilled."""

from contextlib import closing, contextmanager
from datetime import timedelta

import duckdb
import pytest

from tablewatch.monitor.engines.duckdb.engine import DuckDBEngine
from tablewatch.monitor.model.errors import Busy
from tablewatch.monitor.store.database import Store
from tests.monitor.daemon.rig import PATIENCE, Rig

DELETE = "DELETE FROM t WHERE day = '2026-06-28'"
INSERT = "INSERT INTO t SELECT '2026-06-28' FROM range(100)"
TABLE = {
    "name": "t",
    "check_every": "0 6 * * *",
    "partition": {"column": "day", "due_after": 0},
    "checks": ["lost_rows", "zero_rows"],
}


class Watch(Rig):
    def write(self, statement):
        with duckdb.connect(self.path.with_name("a")) as writer:
            writer.execute(statement)

    def after(self, minutes, turn=False):
        """The table's status, and whether it has an incident."""
        self.now += timedelta(minutes=minutes)
        if turn:
            self.turn()
        self.step()
        status = self.settle()["t"]
        return status, bool(self.leader.status().alerts.open_incidents)


SOUND, ALERTED = ("pass", False), ("fail", True)


@pytest.fixture
def watch(tmp_path):
    with closing(Store(str(tmp_path / "state.db"))) as store:
        watch = Watch(tmp_path, store)
        watch.write(
            "CREATE TABLE t AS SELECT DATE '2026-06-21' + range::INT % 10 AS day FROM range(1000)"
        )
        watch.configure(TABLE)
        assert watch.settle() == {"t": "pass"}
        yield watch
        watch.leader.stop(PATIENCE)


@contextmanager
def held_by_a_writer():
    """Yields a list that grows with each try to open the file."""
    tries = []

    def refuse(*_):
        tries.append(None)
        raise Busy("a writer has it")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DuckDBEngine, "connect", refuse)
        yield tries


def test_a_reload_that_is_over_by_the_second_look_is_no_incident(watch):
    for _ in range(2):
        watch.write(DELETE)
        assert watch.after(1, turn=True) == SOUND
        watch.write(INSERT)
        assert watch.after(10) == SOUND
        assert watch.leader.status().runs["t"].at == watch.now


def test_a_loss_that_lasts_is_an_incident_ten_minutes_later(watch):
    watch.write(DELETE)
    assert [watch.after(1, turn=True), watch.after(9), watch.after(1)] == [SOUND, SOUND, ALERTED]


def test_a_loss_that_lasts_is_an_incident_at_the_next_turn_if_that_is_sooner(watch):
    watch.write(DELETE)
    assert [watch.after(1, turn=True) for _ in range(2)] == [SOUND, ALERTED]


def test_a_check_that_was_asked_for_is_believed_at_once(watch):
    watch.write(DELETE)
    watch.leader._dispatcher.run_now(["t"])
    assert watch.after(0) == ALERTED


def test_a_turn_that_waited_for_the_deleting_writer_also_looks_twice(watch):
    watch.write(DELETE)
    with held_by_a_writer():
        assert watch.after(1, turn=True) == SOUND
    assert watch.after(1) == SOUND
    watch.write(INSERT)
    assert watch.after(10) == SOUND


def test_a_second_look_that_meets_a_writer_waits_for_it_at_the_usual_pace(watch):
    watch.write(DELETE)
    watch.after(1, turn=True)
    watch.write("CREATE TABLE other AS SELECT 1")
    with held_by_a_writer() as tries:
        assert watch.after(10) == SOUND
        tried = len(tries)
        watch.after(0.1)
        assert len(tries) == tried > 0
    assert watch.after(1) == ALERTED
