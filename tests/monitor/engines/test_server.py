"""The base of SQL servers, on a scripted DB-API driver."""

import threading
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Literal

import pytest
from pydantic import SecretStr

from tablewatch.checks.measures import Nulls, OutOfRange, Rows, Segments
from tablewatch.checks.periods import ALL
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource
from tablewatch.monitor.engines.parallel import detached
from tablewatch.monitor.engines.scan import Scan
from tablewatch.monitor.engines.server import pool
from tablewatch.monitor.engines.server.catalog import CatalogColumn, TablePath
from tablewatch.monitor.engines.server.driver import Driver, Fault
from tablewatch.monitor.engines.server.engine import ServerEngine
from tablewatch.monitor.engines.server.settings import ServerSource
from tablewatch.monitor.model.errors import BadQuery, SourceError, Unreachable

AT = datetime(2026, 7, 1, tzinfo=UTC)
PATIENCE = 30


class Refusal(Exception):
    pass


class Server:
    """Answers each statement with `answer(connection, sql)`."""

    def __init__(self):
        self.connections, self.statements = [], []
        self.answer = lambda connection, sql: [(1,)]
        self.login = lambda: None


class Connection:
    def __init__(self, server):
        server.login()
        self.server, self.interrupted, self.closed = server, threading.Event(), threading.Event()
        server.connections.append(self)

    def cursor(self):
        calls = {"execute": self.execute, "fetchall": self.fetchall, "cancel": self.cancel}
        return SimpleNamespace(**calls, close=lambda: None)

    def execute(self, sql):
        self.server.statements.append(sql)
        self.rows = self.server.answer(self, sql)

    def fetchall(self):
        return self.rows

    def cancel(self):
        self.interrupted.set()

    def close(self):
        self.closed.set()


class ScriptedSource(ServerSource):
    type: Literal["scripted"] = "scripted"
    url: SecretStr = SecretStr("db://me:hunter%402@127.0.0.1/shop")
    dialect = EmbeddedSource.dialect

    def open(self, state):
        return ScriptedEngine(self, state)


class ScriptedDriver(Driver):
    errors = (Refusal,)

    def connect(self):
        return Connection(self.server)

    def classify(self, error):
        return Fault(*error.args)


class ScriptedEngine(ServerEngine):
    driver_type, place = ScriptedDriver, "database shop"

    def list_tables(self, schema):
        return [("s", "orders"), ("s", "a.b"), ("s", "line\nbreak")]

    def list_columns(self, paths):
        self.fetch(self.among(paths, "schema", "name"))
        listed = [path for path in paths if path.name not in ("order", "ITEMS")]
        listed += [TablePath("s", "Items")]
        return [CatalogColumn(path, None, name, "INT") for path in listed for name in "abcd"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(ScriptedDriver, "server", Server(), raising=False)
    monkeypatch.setattr(pool, "_GRACE_SECONDS", 0.5)
    return ScriptedDriver.server


def engine(**settings):
    return ScriptedSource(**settings).open(None)


def refuse(*fault, when=""):
    def answer(connection=None, sql=""):
        if when in sql:
            raise Refusal(*fault)
        return []

    return answer


def describe(engine, *names):
    return engine.describe([Table(name=name, source="main") for name in names], AT)


def scan_of(engine, name, *measures):
    table, layout = Table(name=name, source="main"), describe(engine, name)[name]
    needs = dict.fromkeys(measures, (ALL,))
    return Scan(table, layout, engine.table_sql(table, layout), AT, needs)


def test_a_connection_is_opened_when_needed_reused_and_closed_after_the_pass(server):
    with (source := engine()).kept_open():
        assert not server.connections
        assert source.fetch("a") == source.fetch("b") == [(1,)]
        [connection] = server.connections
        assert not connection.closed.is_set()
    assert connection.closed.is_set()


def test_concurrency_bounds_the_connections_and_is_the_daemons_slots(server):
    source, together = engine(concurrency=2), threading.Barrier(2)
    server.answer = lambda connection, sql: [(together.wait(PATIENCE),)]
    with source.kept_open():
        for each in [detached(lambda: source.fetch("a")) for _ in range(6)]:
            each.result(PATIENCE)
    assert len(server.connections) == source.source.slots == 2


def test_a_lost_connection_is_replaced(server):
    with (source := engine()).kept_open():
        source.fetch("a")
        [lost] = server.connections
        server.answer = lambda c, sql: refuse(Unreachable, "reset")() if c is lost else [(2,)]
        assert source.fetch("b") == [(2,)]
        assert lost.closed.wait(PATIENCE)


def test_rows_that_come_after_the_timeout_are_not_believed(server):
    server.answer = lambda connection, sql: [(connection.interrupted.wait(PATIENCE),)]
    with pytest.raises(TimedOut, match='"timeout" is 1s'):
        engine(timeout="1s").fetch("a")
    assert server.connections[0].interrupted.is_set()
    assert server.connections[0].closed.wait(PATIENCE)


def test_cancelling_frees_the_caller_of_a_driver_that_hangs(server):
    started, released = threading.Event(), threading.Event()
    server.answer = lambda connection, sql: [(started.set(), released.wait(PATIENCE))]
    source = engine()
    running = detached(lambda: source.fetch("a"))
    assert started.wait(PATIENCE)
    source.cancel()
    assert isinstance(running.exception(PATIENCE), SourceError)
    assert server.connections[0].interrupted.is_set()
    with pytest.raises(SourceError, match="cancelled"):
        source.fetch("b")
    released.set()
    assert server.connections[0].closed.wait(PATIENCE)
    assert server.statements == ["a"]


def test_a_failed_login_is_the_whole_sources_and_shows_no_password(server):
    server.login = refuse(BadQuery, "bad URL db://me:hunter%402@127.0.0.1/shop: hunter@2 is wrong")
    error = describe(engine(), "s.a", "s.b")["s.b"]
    assert (type(error), str(error)) == (Unreachable, "bad URL ***: *** is wrong")


@pytest.mark.parametrize("message", ["bad date: ann smith", 'bad date "ann"', "bad date\nann"])
def test_an_error_shows_no_row(server, message):
    server.answer = refuse(BadQuery, message, " (22007)")
    with pytest.raises(BadQuery, match=r"^bad date( \(a value\))? \(22007\)$"):
        engine().fetch("a")


def test_many_tables_are_looked_up_in_one_statement(server):
    found = describe(engine(), *(f"s{n % 3}.t{n}" for n in range(1_000)))
    assert found["s0.t999"].relation == '"s0"."t999"'
    assert len(server.statements) == 1


def test_a_denied_missing_or_oddly_named_table_spoils_only_itself(server):
    server.answer = refuse(BadQuery, "denied", when="secret")
    found = describe(engine(), "s.secret", "s.order", "a.b.c", "s.it's", "s.ITEMS")
    assert {name: str(getattr(each, "relation", each)) for name, each in found.items()} == {
        "s.secret": "denied",
        "s.order": 'no table "s.order" in database shop (did you mean "s.orders"?)',
        "a.b.c": 'write "a.b.c" as schema.table, within database shop',
        "s.it's": '"s"."it\'s"',
        "s.ITEMS": '"s"."Items"',
    }
    assert engine().names() == ['s."a.b"', 's."line\nbreak"', "s.orders"]


def test_a_rejected_measure_spoils_only_itself(server):
    source = engine()
    scan = scan_of(source, "s.t", *map(Nulls, "abcd"))
    server.answer = refuse(BadQuery, "denied", when='"c"')
    [result] = source.measure([scan], lambda done: None)
    assert list(result.errors) == [Nulls("c")]
    assert list(result.cells) == list(map(Nulls, "abd"))


@pytest.mark.parametrize(("aggregates", "statements"), [(3, 1), (40, 2)])
def test_segments_are_not_padded_to_a_wide_aggregation(server, aggregates, statements):
    source, plain = engine(), (OutOfRange("a", str(n), None) for n in range(aggregates))
    scan = scan_of(source, "s.t", Segments("b"), *plain)
    server.statements, server.answer = [], lambda connection, sql: []
    [result] = source.measure([scan], lambda done: None)
    assert result.cost.queries == len(server.statements) == statements
    assert set(result.cells) == set(scan.needs)


def test_a_server_that_went_away_is_not_asked_for_each_table(server):
    source = engine(concurrency=1)
    scans = [scan_of(source, f"s.{name}", Rows()) for name in "abc"]
    server.statements, server.answer = [], refuse(Unreachable, "gone")
    results = source.measure(scans, lambda done: None)
    assert [str(result.errors[Rows()]) for result in results] == ["gone"] * 3
    assert len(server.statements) == 1
