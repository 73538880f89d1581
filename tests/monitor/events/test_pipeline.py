from contextlib import closing
from datetime import timedelta
from graphlib import TopologicalSorter

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablewatch.monitor.commands.session import session_of
from tablewatch.monitor.config import loader
from tablewatch.monitor.events import jobs
from tablewatch.monitor.events.lineage import with_links
from tablewatch.monitor.events.openlineage import Event
from tablewatch.monitor.events.pipeline import Pipeline
from tests.project import Project
from tests.rota import START, Rota, table
from tests.slack import FakeSlack

LINK = "https://airflow.test/dags/shop/runs/1?a=1&b=2"
ORDERS = {"name": "orders", "partition": {"column": "day", "lookback": 1}}


class Rig:
    """Events and real passes, in the order in which the leader has them."""

    def __init__(self, session, path):
        self.session, self.path, self.now, self.latest = session, path, START, {}
        self.restart()

    def restart(self):
        self.pipeline = Pipeline(self.session.runner.store)

    def tables(self):
        config = self.session.config
        return self.pipeline.watch(config.events, config.sources, self.session.runner.tables)

    def send(
        self,
        type,
        run="r1",
        job="shop.load",
        reads=(),
        writes=("orders",),
    ):
        def datasets(names):
            return [{"namespace": f"duckdb://{self.path}", "name": name} for name in names]

        event = {
            "eventType": type,
            "eventTime": self.now,
            "run": {"runId": run, "facets": {"airflow": {"taskInstance": {"log_url": LINK}}}},
            "job": {"namespace": "airflow", "name": job},
            "inputs": datasets(reads),
            "outputs": datasets(writes),
        }
        return self.pipeline.note(Event.model_validate(event).job_run(self.now))

    def write(self, sql):
        with duckdb.connect(self.path) as connection:
            connection.execute(sql)

    def check(self, **later):
        self.now += timedelta(**later or {"seconds": 1})
        runs = self.session.runner.run([self.session.table("orders")], self.now)
        for run in self.pipeline.news(runs, self.latest, self.now):
            self.latest["orders"] = run
            return {result.check: result for result in run.results}
        return None

    def statuses(self, **later):
        return {result.status for result in self.check(**later).values()}


@pytest.fixture
def rig(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE orders AS SELECT DATE '2026-06-30' AS day FROM range(9)")
        connection.execute("CREATE TABLE raw AS FROM orders")
    checks = ["zero_rows", "freshness", {"type": "row_count", "min": 5}]
    project = Project(tmp_path, {"type": "duckdb", "path": str(path)})
    config = loader.load(project.configure(ORDERS | {"checks": checks}, "raw").path)
    with session_of(config, START) as session:
        rig = Rig(session, path)
        rig.tables()
        assert rig.statuses() == {"pass"}
        yield rig


def test_a_half_written_table_is_judged_once_its_job_ends(rig):
    assert rig.send("START") == set()
    rig.write("DELETE FROM orders")
    assert rig.statuses() == rig.statuses(minutes=10) == {"skipped"}
    assert (rig.pipeline.withholds("orders"), rig.pipeline.released(rig.now)) == (True, [])
    assert rig.send("COMPLETE") == {"orders"}
    assert rig.statuses() == {"fail"}
    assert not rig.pipeline.withholds("orders")
    assert "job" not in rig.check()["zero_rows"].message


def test_a_job_that_never_ends_holds_a_fault_back_for_an_hour(rig):
    rig.send("START")
    rig.write("DELETE FROM orders")
    rig.check()
    rig.now += timedelta(hours=1)
    rig.send("RUNNING")
    assert [rig.pipeline.released(rig.now) for _ in range(2)] == [["orders"], []]
    assert rig.check()["zero_rows"].message.endswith(
        f"; job shop.load is still running (run r1, started 2026-07-01 12:00 UTC): {LINK}"
    )


def test_runs_that_overlap_hold_it_back_no_longer(rig):
    rig.write("DELETE FROM orders")
    seen = []
    for number in range(5):
        rig.send("START", run=f"r{number}")
        seen += rig.statuses(minutes=25)
    assert seen == ["skipped"] * 3 + ["fail"] * 2


def test_a_partition_that_falls_due_during_a_job_is_late_at_once(rig):
    rig.check(hours=11, minutes=50)
    rig.send("START")
    results = rig.check(minutes=20)
    assert [each.status for each in results.values()] == ["fail", "fail", "skipped"]
    assert results["zero_rows"].details["job"]["state"] == "running"


def test_a_hold_outlasts_a_restart_and_a_start_after_the_end_makes_none(rig):
    rig.send("START")
    rig.write("DELETE FROM orders")
    rig.restart()
    rig.tables()
    rig.latest.clear()
    assert rig.check() is None
    rig.send("COMPLETE")
    rig.send("START")
    assert rig.statuses() == {"fail"}


def test_an_alert_names_the_failed_run_though_its_event_had_no_outputs(rig, tmp_path):
    job = "<!channel> shop.load"
    rig.send("COMPLETE", job=job)
    with FakeSlack() as slack, closing((rota := Rota(str(tmp_path / "rota.db"), slack)).store):
        rota.watch(rig.session.table("orders"))
        for has_failed in (False, True):
            if has_failed:
                assert rig.send("FAIL", run="r2", job=job, writes=()) == {"orders"}
            rig.check(hours=13 if not has_failed else 1)
            rota.now = rig.now
            rota.alerts.observe([rig.latest["orders"]], rota.now)
            rota.wait("2m", "10s")
        (thread,) = slack.threads
    assert "job &lt;!channel&gt; shop.load failed (run r2" in thread.text
    assert f"<{LINK}|Job run>".replace("&", "&amp;") in thread.text
    assert ["shop.load (failed)" in reply.text for reply in thread.replies] == [True]


def test_lineage_runs_through_unwatched_datasets_is_stored_and_ages_out(rig):
    rig.send("COMPLETE", "r1", "stage", reads=["raw", "staging"], writes=["staging"])
    assert not rig.pipeline.has_new_links()
    rig.send("COMPLETE", "r2", "mart", reads=["staging", "orders"])
    assert rig.pipeline.has_new_links()
    rig.restart()
    assert rig.tables()["orders"].upstream == ("raw",)
    rig.pipeline.prune(rig.now + jobs.KEPT + timedelta(seconds=1))
    rig.restart()
    assert rig.tables()["orders"].upstream == ()


def test_a_run_replaces_the_one_that_it_repeats(rig):
    for number in range(5):
        rig.send("START", run=f"r{number}")
        rig.send("COMPLETE", run=f"r{number}")
    assert [run.id for run in jobs.Jobs(rig.session.runner.store).runs()] == ["r4"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.sampled_from("abcde"), st.sets(st.sampled_from("abcde"))))
def test_learned_links_never_make_a_cycle_or_undo_a_declared_one(links):
    tables = {name: table(name) for name in "acde"} | {"b": table("b", upstream=["e"])}
    linked = with_links(tables, links)
    TopologicalSorter({name: each.upstream for name, each in linked.items()}).prepare()
    assert "e" in linked["b"].upstream


@pytest.mark.parametrize("link", ["javascript:alert(1)", "https://a.test/|x>", "https://u:p@a", 7])
def test_only_a_plain_link_and_no_password_is_kept(link):
    event = {
        "eventTime": "0001-01-01T00:00+14:00",
        "run": {"runId": "r", "facets": {"airflow": {"taskInstance": {"log_url": link}}}},
        "job": {"namespace": "n", "name": "a\nb"},
        "outputs": [{"namespace": "postgres://me:secret@pg:5432?password=secret", "name": "t"}],
    }
    run = Event.model_validate(event).job_run(START)
    assert run.describe() == "job a b is still running (run r, started 1970-01-01 00:00 UTC)"
    assert run.outputs == {("postgres://pg:5432", "t")}
