"""Adds a dbt project to a configuration: its source, and an entry that names its manifest."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tablewatch.monitor.commands.init.database_url import VariableReference
from tablewatch.monitor.commands.init.draft import Draft
from tablewatch.monitor.commands.init.sources import name_for
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.dbt import profile
from tablewatch.monitor.dbt.adapters import Connection
from tablewatch.monitor.dbt.report import Report
from tablewatch.monitor.model.errors import UserError


class DbtAddition:
    """What a dbt project's folder adds to a configuration in `folder`."""

    def __init__(self, project: Path, folder: Path) -> None:
        self._folder, self._manifest = folder, profile.manifest_path(project)
        self.target = profile.target_of(project)
        self._present = Connection(self.target, project, folder, profile.rendered).source()
        connection = Connection(self.target, project, folder, profile.with_variables)
        self._written = connection.source()
        self.unset = {k: what for k, what in connection.secrets.items() if k not in os.environ}
        """The variables that must still be set, each with what it is to hold."""
        if not self._manifest.is_file():
            advice = f'run "dbt compile" in {project.resolve()}'
            raise UserError(f"no manifest at {self._manifest}: {advice}")

    def require_same_adapter(self, report: Report) -> None:
        """dbt writes every target's manifest in one place, so it may be of another target."""
        adapter = profile.rendered(self.target.keys["type"])
        if report.adapter not in (None, adapter):
            raise UserError(
                f"{self._manifest} was written for {report.adapter}, but the target"
                f' "{self.target.name}" is {adapter}: set DBT_TARGET, or run "dbt compile" again'
            )

    def add_to(self, draft: Draft, existing: Config) -> int:
        """Returns the position of its entry under `dbt`, which may have been there before."""
        for position, each in enumerate(existing.dbt):
            if isinstance(each.manifest, Path) and each.manifest.samefile(self._manifest):
                return position
        source = name_for(self._present, self._folder, existing.sources)
        if source not in existing.sources:
            draft.add_source(source, _unescaped(self._written))
        draft.add_dbt(os.path.relpath(self._manifest, self._folder), source)
        return len(existing.dbt)


@contextmanager
def standing_in_for(variables: Iterable[str]) -> Iterator[None]:
    """So that a configuration can be loaded, though not used, before its secrets are set."""
    os.environ.update(stand_ins := dict.fromkeys(variables, "not-set-yet"))
    try:
        yield
    finally:
        for name in stand_ins:
            del os.environ[name]


def _unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unescaped(each) for key, each in value.items()}
    return VariableReference(value) if "${" in str(value) else value
