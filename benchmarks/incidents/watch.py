"""The real discovery, runner and alerts, on a clock that is moved by hand."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from click.testing import CliRunner

from benchmarks.incidents.warehouse import HOUR, START, Warehouse
from tablewatch.monitor.alerts import ledger
from tablewatch.monitor.alerts.messages import Message
from tablewatch.monitor.alerts.service import Alerts
from tablewatch.monitor.cli.main import cli
from tablewatch.monitor.commands.session import Session, session_of
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.daemon.losses import SECOND_LOOK, DoubtedLosses
from tablewatch.monitor.discovery.tables import watched
from tablewatch.monitor.engines.layout import Piece

CONFIG = "tablewatch.yaml"


def install(warehouse: Warehouse, folder: Path) -> None:
    """Builds the warehouse in a folder, and runs `init` on it."""
    warehouse.create(folder / "shop.duckdb")
    arguments = ["init", str(warehouse.path), "--at", f"{START:%Y-%m-%dT%H:%MZ}"]
    done = CliRunner().invoke(cli, ["-c", str(folder / CONFIG), *arguments])
    assert done.exit_code == 0, done.output


class Watch:
    """The daemon's turns, without its threads."""

    def __init__(self, session: Session, warehouse: Warehouse, checked: Sequence[str]) -> None:
        self._checked = checked
        self._session, self._runner, self._warehouse = session, session.runner, warehouse
        self._alerts = Alerts(session.runner.store, lambda *_: None)
        self._alerts.configure(session.config.alerts, session.runner.tables)
        self._losses, self._latest = DoubtedLosses(), {}

    def run_until(self, end: datetime, step=HOUR) -> None:
        while self._warehouse.now < end:
            self._warehouse.advance(min(self._warehouse.now + step, end))
            self.take_turn()

    def take_turn(self) -> None:
        at = self._warehouse.now.replace(tzinfo=UTC)
        self._discover(at)
        self._check(self._checked, at)
        if doubted := self._losses.due(self._runner.tables, at + SECOND_LOOK):
            self._check(doubted, at + SECOND_LOOK)

    def messages(self) -> list[Message]:
        with self._runner.store.read() as connection:
            return ledger.read(connection, Message)

    def threads(self) -> list[Message]:
        """The first message of each."""
        return [message for message in self.messages() if message.kind == "first"]

    def _discover(self, at: datetime) -> None:
        for source, discovery in self._session.discoveries.items():
            before = discovery.tables
            discovery.refresh(self._runner.engines.get(source), at)
            if discovery.tables is not before:
                self._runner.watch(watched(self._session.discoveries))
                self._alerts.configure(self._session.config.alerts, self._runner.tables)

    def _check(self, names, at: datetime) -> None:
        runs = self._runner.run([self._runner.tables[name] for name in names], at, routine=True)
        runs = self._losses.news(runs, self._latest, routine=True)
        self._latest |= {run.table.unique_name: run for run in runs}
        self._alerts.observe(runs, at)
        self._alerts.tick(at + self._session.config.alerts.group_wait)
        self._alerts.drain(60)


@contextmanager
def watching(
    warehouse: Warehouse, rereads: bool = False, checked: Sequence[str] = ()
) -> Iterator[Watch]:
    config, at = warehouse.path.with_name(CONFIG), warehouse.now.replace(tzinfo=UTC)
    with session_of(configuration.load(config), at) as session:
        if not rereads:
            _tell_of_writes(session.runner.engines.get("warehouse"), warehouse)
        watch = Watch(session, warehouse, checked or list(session.runner.tables))
        watch.take_turn()
        yield watch


def text_of(message: Message) -> str:
    return "\n".join([message.alert.title, *message.alert.lines])


def _tell_of_writes(engine, warehouse: Warehouse) -> None:
    """DuckDB has one fingerprint for a whole file, so each hourly load has all 34 tables read."""
    real_layout = engine.layout

    def layout(table, at):
        pieces = [Piece(fingerprint=warehouse.version(table.name))]
        return replace(real_layout(table, at), pieces=pieces)

    engine.layout = layout
