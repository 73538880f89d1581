"""What a command that reads tables starts from."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from tablewatch.checks.table import Table
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.discovery.tables import Discovery, discoveries, watched
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.selection import select, select_one
from tablewatch.monitor.runner.adoption import adopt
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.store import scratch
from tablewatch.monitor.store.database import Store

if TYPE_CHECKING:
    from tablewatch.monitor.dbt.manifest_reader import ManifestReader


@dataclass
class Session:
    """A command's configuration, with a runner on its watched tables."""

    config: Config
    runner: Runner
    discoveries: dict[str, Discovery]
    """By source."""
    store: Store
    """The real one, even where the runner has a scratch copy."""

    def select(self, globs: Sequence[str]) -> list[Table]:
        return select(self.runner.tables, globs)

    def table(self, name: str) -> Table:
        return select_one(self.runner.tables, name)


def open_store(path: Path) -> closing[Store]:
    """For a command that reads no table."""
    return store_of(configuration.load_without_tables(path))


def store_of(config: Config) -> closing[Store]:
    """Where the daemon's store is set in the environment, a silence must go to the same one."""
    return closing(Store(os.environ.get("TABLEWATCH_STATE") or config.state))


def open_session(
    path: Path,
    at: datetime,
    needs_tables: bool = True,
    records: bool = True,
    manifests: "ManifestReader | None" = None,
) -> AbstractContextManager[Session]:
    """For a command that sends no alerts."""
    return session_of(configuration.load_for_checks(path, needs_tables, manifests), at, records)


@contextmanager
def session_of(config: Config, at: datetime, records: bool = True) -> Iterator[Session]:
    """Unless it `records`, the session works on a scratch copy of the store."""
    with store_of(config) as real, nullcontext(real) if records else scratch.copy_of(real) as store:
        runner = Runner(config.sources, store)
        try:
            found = discoveries(config.tables, store)
            for source, discovery in found.items():
                if discovery.needed:
                    with suppress(SourceError):  # each of its tables will say so
                        discovery.refresh(runner.engines.get(source), at)
            runner.watch(watched(found))
            adopt(store, runner.tables.values())
            yield Session(config, runner, found, real)
        finally:
            runner.engines.cancel()  # after Ctrl-C, a query would otherwise run on and be billed
