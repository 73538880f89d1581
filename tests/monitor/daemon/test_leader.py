"""A leader on a real store, with sources that a test can hang and turns that it gives itself."""

import logging
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tablewatch.checks.evidence import Facts
from tablewatch.checks.schema import Schema
from tablewatch.checks.traits import SourceTraits
from tablewatch.monitor.daemon import daemon, logs, pool
from tablewatch.monitor.engines.duckdb.settings import DuckDBSource
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.layout import Layout, Piece
from tablewatch.monitor.engines.parallel import stop_when_unreachable
from tablewatch.monitor.engines.scan import ScanResult
from tablewatch.monitor.model.errors import Busy, SourceError, Unreachable
from tablewatch.monitor.runner import closer_look
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.store import history, inbox
from tablewatch.monitor.store.database import Store, StoreError
from tablewatch.monitor.triage.accept import accept_vanished
from tablewatch.monitor.triage.responder import Responder
from tablewatch.monitor.web.app import create_app
from tests.monitor.daemon.rig import NOW, PATIENCE, Rig
from tests.monitor.metrics.examples import Page

SCHEMA = schemas.schema_of((("id", "INTEGER"),), "duckdb")


class GatedEngine(Engine):
    def names(self, glob="*"):
        self.gate.enter(glob)
        return self.gate.names

    def describe(self, tables, at, costs=None):
        attempt = stop_when_unreachable(self.layout, 1)
        return {table.name: attempt(table) for table in tables}

    def layout(self, table):
        self.gate.enter(table.name)
        if table.name == "found" and not self.gate.names:
            raise SourceError("no such table")
        schema = Schema(()) if not self.gate.rows else SCHEMA
        return Layout(table.name, Facts(schema), [Piece(fingerprint=str(self.gate.rows))])

    def measure(self, scans, advance):
        cells = (self.gate.rows,)
        return [
            ScanResult({m: dict.fromkeys(spans, cells) for m, spans in scan.needs.items()})
            for scan in scans
        ]

    def execute(self, sql, cost, at):
        raise NotImplementedError

    def cancel(self):
        pass


@pytest.fixture
def rig(tmp_path, monkeypatch):
    def open_source(source, notes):
        engine = GatedEngine(source, notes)
        engine.gate = rig.gates[source.path.name]
        return engine

    with closing(Store(str(tmp_path / "state.db"))) as store:
        rig = Rig(tmp_path, store)
        monkeypatch.setattr(DuckDBSource, "open", open_source)
        monkeypatch.setattr(DuckDBSource, "slots", property(lambda _: rig.slots))
        monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: rig.seconds))
        yield rig
        for gate in rig.gates.values():
            gate.open.set()
        rig.leader.stop(PATIENCE)


def test_a_table_never_runs_twice_at_once_and_missed_turns_do_not_pile_up(rig):
    rig.slots, gate = 4, rig.gates["a"]
    gate.open.clear()
    rig.configure("t")
    gate.arrival()
    for _ in range(5):
        rig.turn()
    gate.open.set()
    assert rig.settle() == {"t": "pass"}
    assert gate.calls == ["t"]


def test_a_daily_table_that_cannot_be_checked_is_tried_twice_more(rig):
    rig.gates["a"].error = Unreachable("down")
    rig.configure({"name": "t", "check_every": "0 6 * * *"})
    calls = []
    for minutes in (5, 5, 10, 10, 60):
        rig.settle()
        rig.now += timedelta(minutes=minutes)
        rig.step()
        rig.settle()
        calls.append(len(rig.gates["a"].calls))
    assert calls == [1, 2, 3, 3, 3]


def test_a_daily_table_gets_as_many_tries_as_an_incident_needs(rig):
    rig.gates["a"].error = Unreachable("down")
    rig.configure({"name": "t", "check_every": "0 6 * * *"}, alerts={"error_tries": 5})
    for _ in range(4):
        rig.settle()
        assert not rig.leader.status().alerts.open_incidents
        rig.now += timedelta(minutes=10)
        rig.step()
    rig.settle()
    rig.step()
    assert rig.leader.status().alerts.open_incidents == {"error": 1}


def test_a_daily_table_that_lost_its_turn_runs_when_its_source_is_back(rig):
    rig.gates["a"].error = Unreachable("down")
    rig.configure({"name": "daily", "check_every": "0 6 * * *"}, "often")
    rig.settle()
    rig.gates["a"].error = None
    rig.leader._dispatcher.run_now(["often"])
    assert rig.settle() == {"daily": "pass", "often": "pass"}


def test_a_build_keeps_the_last_results_for_an_hour_and_is_then_an_incident(rig):
    rig.configure({"name": "t", "check_every": "0 6 * * *"})
    rig.settle()
    rig.gates["a"].error = Busy("a writer has it")
    rig.turn()

    def after(minutes):
        rig.settle()
        rig.now += timedelta(minutes=minutes)
        rig.step()
        rig.settle()
        rig.step()
        status = rig.leader.status()
        return status.runs["t"].status, status.runs["t"].at, bool(status.alerts.open_incidents)

    assert [after(minutes) for minutes in (1, 1, 1, 56)] == [("pass", NOW, False)] * 4
    assert [after(1) for _ in range(3)][-1] == ("error", rig.now, True)
    rig.gates["a"].error = None
    assert after(1) == ("pass", rig.now, False)


def test_tier_1_goes_first(rig):
    rig.configure("none", {"name": "three", "tier": 3}, {"name": "one", "tier": 1})
    rig.settle()
    rig.turn()
    rig.settle()
    assert rig.gates["a"].calls == ["one", "three", "none"] * 2


def test_a_hung_source_delays_no_other_and_turns_to_error(rig):
    rig.configure({"name": "hung", "tier": 1}, "behind", {"name": "other", "source": "b"})
    rig.settle()
    rig.gates["a"].open.clear()
    rig.turn()
    rig.gates["a"].arrival()
    assert set(rig.settle("b").values()) == {"pass"}
    rig.step(seconds=1_201)
    assert rig.settle("b") == {"hung": "error", "behind": "error", "other": "pass"}
    for _ in range(2):
        assert not rig.leader.status().alerts.open_incidents
        rig.turn()
        rig.step()
    assert rig.leader.status().alerts.open_incidents == {"error": 1}
    rig.gates["a"].open.set()
    assert set(rig.settle().values()) == {"pass"}


def test_a_hung_source_holds_up_no_alert(rig, monkeypatch):
    monkeypatch.setattr(closer_look, "_PATIENCE_SECONDS", 0.01)
    rig.configure("t")
    rig.settle()
    rig.gates["a"].open.clear()
    table = rig.leader.status().tables["t"]
    assert closer_look.query_for(rig.leader._runner, table, table.checks[0], (), NOW) is None


def test_tables_wait_for_their_discovery_and_turn_to_error_if_it_hangs(rig):
    rig.slots, gate = 4, rig.gates["a"]
    gate.open.clear()
    rig.configure("f*", "listed")
    gate.arrival()
    rig.turn()
    rig.step(seconds=1_201)
    assert gate.calls == ["f*"]
    assert rig.settle("b") == {"f*": "error", "listed": "error"}
    gate.open.set()
    assert rig.settle().keys() == {"found", "listed"}


def test_a_table_that_vanishes_is_an_incident_until_it_is_accepted(rig):
    rig.configure("f*")
    assert rig.settle() == {"found": "pass"}
    rig.gates["a"].names = []
    rig.turn()
    assert rig.settle() == {"found": "fail"}
    assert rig.leader.status().alerts.open_incidents == {"fail": 1}
    tables = list(rig.leader.status().tables.values())
    accept_vanished(Responder(rig.store, "ada", NOW), tables, "retired")
    rig.turn()
    assert rig.settle() == {}
    rig.leader._deliver()
    assert not rig.leader.status().alerts.open_incidents


def test_a_run_that_a_reload_overtakes_is_dropped_and_done_again(rig):
    rig.gates["a"].open.clear()
    rig.configure("edited", "removed")
    rig.gates["a"].arrival()
    rig.configure({"name": "edited", "checks": [{"type": "row_count", "min": 5}]})
    rig.gates["a"].open.set()
    assert rig.settle() == {"edited": "fail"}
    assert [
        change.status
        for change in history.changes_of(rig.store, rig.leader.status().tables["edited"])
    ] == ["fail"]


def test_a_run_on_a_source_that_has_moved_is_dropped_and_done_again(rig):
    rig.gates["a"].open.clear()
    rig.gates["moved"].rows = 0
    rig.configure("t")
    rig.gates["a"].arrival()
    rig.configure("t", files={"a": "moved"})
    rig.gates["a"].open.set()
    assert rig.settle() == {"t": "fail"}


def test_a_reload_runs_only_what_it_changed(rig):
    rig.configure("old")
    rig.settle()
    rig.configure("old", "new")
    rig.settle()
    assert rig.gates["a"].calls == ["old", "new"]


def test_a_new_failure_has_its_upstream_checked_out_of_turn(rig):
    rig.configure({"name": "up", "source": "b"}, {"name": "down", "upstream": ["up"]})
    rig.settle()
    rig.gates["a"].rows = rig.gates["b"].rows = 0
    rig.leader._dispatcher.run_now(["down"])
    assert rig.settle() == {"up": "fail", "down": "fail"}


def test_a_replica_that_leads_again_counts_from_zero(rig):
    rig.configure("t")
    rig.settle()
    rig.leader.stop(PATIENCE)
    page = Page(rig.metrics.scrape())
    assert page.values("tablewatch_ti_finish_total") == [0, 0]
    assert page.values("tablewatch_operator_successes_total") == [0]


def test_a_leader_whose_lease_lapsed_and_came_back_does_nothing_more(rig):
    rig.gates["a"].open.clear()
    rig.configure("t")
    rig.gates["a"].arrival()
    rig.lease.term += 1
    rig.gates["a"].open.set()
    assert rig.settle() == {}
    with pytest.raises(StoreError, match="no longer the leader"), rig.leader._store.write():
        pass


@pytest.mark.parametrize(("error", "status"), [(None, "pass"), (StoreError("full"), "error")])
def test_a_turn_that_the_store_spoiled_is_retried_once(rig, error, status):
    gate = rig.gates["a"]
    gate.error = StoreError("restarting")
    gate.open.clear()
    rig.configure("t")
    gate.open.set()
    assert rig.settle() == {"t": "error"}
    gate.error = error
    for _ in range(3):
        rig.step()
        assert rig.settle() == {"t": status}
    assert gate.calls == ["t", "t"]


def test_an_outage_takes_two_lines_of_the_log(rig, caplog):
    caplog.set_level(logging.INFO)
    rig.gates["a"].error = Unreachable("it is down")
    rig.configure(*(f"t{n}" for n in range(50)))
    for error in (Unreachable("it is down"), None):
        rig.settle()
        rig.gates["a"].error = error
        rig.turn()
    rig.settle()
    assert caplog.messages == [
        "cannot check 50 tables in a: it is down",
        "checking 50 tables in a again",
    ]


def test_an_error_that_repeats_is_logged_every_five_minutes(caplog, monkeypatch):
    for second in range(600):
        monkeypatch.setattr(logs, "time", SimpleNamespace(monotonic=lambda at=second: at))
        with logs.log_errors("repeat"):
            raise StoreError("it is down")
    assert caplog.messages == ["could not repeat: it is down"] * 2


def test_a_stalled_scheduler_fails_healthz_and_lets_the_lease_go(rig, monkeypatch):
    rig.configure("t")
    monkeypatch.setattr(daemon, "time", SimpleNamespace(monotonic=lambda: rig.seconds))
    service, renewals = daemon.Daemon(rig.path, lambda: NOW, None, None), []
    monkeypatch.setattr(service._lease, "renew", lambda: renewals.append(rig.seconds))
    client, answers = create_app(service).test_client(), []
    for rig.seconds in (59, 61):
        answers.append(client.get("/healthz"))
        service._renew()
    service._lease.release()
    service.store.close()
    assert [answer.status_code for answer in answers] == [200, 503]
    assert answers[1].text == "the scheduler has stalled for 61s\n"
    assert renewals == [59]


def test_requests_during_a_pass_make_one_more_pass(rig):
    gate = rig.gates["a"]
    gate.open.clear()
    rig.configure("t", "other")
    gate.arrival()
    for _ in range(5):
        inbox.request_check(rig.store, ["t*", "unknown"])
    for _ in range(4):
        rig.leader.follow_requests()
        rig.now += timedelta(seconds=1)
    gate.open.set()
    for _ in range(3):
        rig.settle()
        rig.leader.follow_requests()
    assert gate.calls == ["t", "other", "t"]
    assert inbox.waiting(rig.store) == []


def test_asking_whether_a_billed_table_is_ready_reads_it_only_with_a_token(rig, monkeypatch):
    monkeypatch.setattr(DuckDBSource, "traits", SourceTraits())
    rig.configure({"name": "t", "checks": ["zero_rows"]}, "unproven")
    rig.settle()
    gate = rig.gates["a"]
    gate.calls.clear()
    assert not rig.leader.is_ready("t", None, may_spend=False).obstacles
    assert "send a token" in rig.leader.is_ready("unproven", None, may_spend=False).obstacles[0]
    assert gate.calls == []
    assert not rig.leader.is_ready("t", None, may_spend=True).obstacles
    looks = len(gate.calls)
    gate.rows = 0
    assert not rig.leader.is_ready("t", None, may_spend=True).obstacles
    assert len(gate.calls) == looks > 0


def test_requests_in_a_loop_get_few_passes_over_a_billed_table(rig, monkeypatch):
    monkeypatch.setattr(DuckDBSource, "traits", SourceTraits())
    rig.configure("t")
    for _ in range(40):
        rig.settle()
        inbox.request_check(rig.store, ["t"])
        rig.now += timedelta(seconds=1)
        rig.leader.follow_requests()
    assert len(rig.gates["a"].calls) == 1 + 6
