"""Runs the checks once, for the command line and for Python."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from tablewatch.checks.results import Result, Status, worst
from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.model.runs import Run, report

Progress = Callable[[int], AbstractContextManager[Advance]]
"""Is given the number of tables, and surrounds their pass."""


@dataclass(frozen=True)
class CheckReport:
    """What one run of the checks found. It is true if it is `ok`."""

    at: datetime
    runs: Sequence[Run]
    left_out: Sequence[str] = ()
    """What the dbt projects have that could not be checked, each with the reason."""

    @property
    def results(self) -> list[Result]:
        return [result for run in self.runs for result in run.results]

    @property
    def status(self) -> Status:
        return worst(run.status for run in self.runs)

    @property
    def ok(self) -> bool:
        """Nothing failed, and everything could be checked. There may be warnings."""
        return self.status not in (Status.FAIL, Status.ERROR)

    def as_json(self) -> dict[str, Any]:
        return report(self.at, self.runs)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"CheckReport(ok={self.ok}, results={self.results})"


def run_checks(
    path: Path,
    globs: Sequence[str],
    at: datetime,
    now: Callable[[], datetime],
    rescan: bool = False,
    schemas: tuple[str, str] | None = None,
    progress: Progress = lambda _: nullcontext(lambda _: None),
) -> CheckReport:
    """With `schemas`, the first one's checks are applied to the second."""
    manifests = None
    if schemas:  # these are slow to import
        from tablewatch.monitor.commands.other_schema import OtherSchema
        from tablewatch.monitor.dbt.manifest_reader import ManifestReader

        manifests = ManifestReader(schemas=schemas)
    with open_session(path, at, records=schemas is None, manifests=manifests) as session:
        tables = session.select(globs)
        absent: list[Run] = []
        if schemas:
            tables, absent = OtherSchema(session, *schemas).stand_in_for(tables, at, now())
        with progress(len(tables)) as advance:
            runs = session.runner.run(tables, at, rescan, advance=advance, now=now())
    left_out = [str(each) for project in session.config.dbt_reports for each in project.left_out]
    return CheckReport(at, [*runs, *absent], left_out)
