"""What the store does on any database. Subclass `StoreContract`, with a `state` fixture."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from tablewatch.checks.observations import Observation
from tablewatch.checks.results import Result, Status
from tablewatch.checks.table import Table
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.store import accepted, history, records, schema
from tablewatch.monitor.store.database import Store, StoreError
from tablewatch.monitor.store.engine_state import StoredEngineState
from tests.contract import NOW

TABLE = Table(name="t", source="s")


def run_of(name, status, at):
    result = Result("s", name, "c", "row_count", Status(status), 1, (), status, {})
    return Run(Table(name=name, source="s"), at, (result,), Cost())


class StoreContract:
    @pytest.fixture
    def store(self, state):
        with closing(Store(state)) as store:
            yield store

    def test_records_outlive_the_process(self, state, store):
        seen = {"c": {"é": Observation([1], 2)}}
        record = records.Record({"m": {"1:2": ["f", 2**40]}}, seen, last_pass=NOW)
        for _ in range(2):
            records.save(store, {"s:t": record}, {"s:t": Cost(1, 1, 2**40)}, NOW, NOW)
        with closing(Store(state)) as reopened:
            assert records.load(reopened, ["s:t", "s:u"])["s:t"] == record
            assert history.costs_of(reopened, TABLE) == [(NOW.date(), 2, 2**41)]

    def test_last_results_are_replaced_but_not_by_a_pass_as_of_an_earlier_time(self, store):
        for definition, hours in (("first", 0), ("second", 0), ("earlier", 1)):
            record = records.Record(results=records.LastResults(definition, ["é", 1.5]))
            records.save(store, {"s:t": record}, {}, NOW - timedelta(hours=hours), NOW)
        assert records.load_results(store, ["s:t", "s:u"]) == {"s:t": ("second", ["é", 1.5])}

    def test_several_processes_can_create_it_and_count_at_once(self, state):
        def spend(_):
            with closing(Store(state)) as store:
                return StoredEngineState(store, "s").add("spent", 10)

        with ThreadPoolExecutor(4) as pool:
            assert sorted(pool.map(spend, range(8))) == list(range(10, 90, 10))

    def test_accepting_a_check_clears_its_past_and_a_pass_under_way_cannot_restore_it(self, store):
        seen = {key: {"all": Observation([1], 2)} for key in ("schema; phase 1", "rows;")}
        records.save(store, {"s:t": records.Record({}, seen)}, {}, NOW, NOW)
        acceptance = accepted.Acceptance("s:t", "", "schema", "planned", NOW + timedelta(seconds=1))
        accepted.add(store, acceptance, forgotten=["schema;"])
        records.save(store, {"s:t": records.Record({}, seen)}, {}, NOW, NOW)
        assert accepted.load(store) == {"s:t": (acceptance,)}
        assert list(records.load(store, ["s:t"])["s:t"].observations) == ["rows;"]

    def test_history_keeps_changes_and_prunes_what_is_old(self, store):
        for day, status in enumerate(["pass", "pass", "fail", "pass"]):
            at = NOW + timedelta(days=day)
            with store.write() as connection:
                history.record(connection, [run_of(name, status, at) for name in ("t", "gone")])
        assert [c.status for c in history.changes_of(store, TABLE)] == ["pass", "fail", "pass"]
        history.prune(store, NOW + timedelta(days=365), [TABLE])
        assert [c.at for c in history.changes_of(store, TABLE)] == [NOW + timedelta(days=3)]
        assert history.changes_of(store, TABLE.replace(name="gone")) == []

    def test_a_store_from_a_newer_version_is_refused(self, state, store):
        with store.write() as connection:
            connection.execute(schema.version.update().values(version_num="9999"))
        with pytest.raises(StoreError, match="newer tablewatch"):
            Store(state)
