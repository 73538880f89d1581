"""Loads the configuration from a file or a folder, and reports all that is wrong at once."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from tablewatch.checks.fields import keyword
from tablewatch.checks.wording import suggestion
from tablewatch.monitor.config.document import Mapping, Place, Problem, Reader, Sequence, layered
from tablewatch.monitor.config.explain import explain
from tablewatch.monitor.config.model import MAX_TABLES, Config
from tablewatch.monitor.config.tables import TableBuilder, TableEntry
from tablewatch.monitor.engines.registry import SOURCES
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.model.errors import UserError

if TYPE_CHECKING:
    from tablewatch.monitor.config.daemon import DaemonConfig
    from tablewatch.monitor.config.dbt_projects import DbtEntry
    from tablewatch.monitor.dbt.manifest_reader import ManifestReader

C = TypeVar("C", bound=Config)

MAX_FILES = 20_000
_MOST_SHOWN = 100
_LONGEST_MESSAGE = 500


class ConfigError(UserError):
    """A configuration's refusal, with everything that is wrong with it."""

    def __init__(self, problems: list[str]) -> None:
        shown = problems[:_MOST_SHOWN]
        if hidden := len(problems) - len(shown):
            shown.append(f"and {hidden:,} more")
        super().__init__("\n".join(shown))
        self.problems = problems


def files(path: Path) -> list[Path]:
    """The YAML files at `path`. Hidden ones are left out, as a mounted ConfigMap needs."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for folder, subfolders, leaves in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += (
            Path(folder, name)
            for name in leaves
            if name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")
        )
    return sorted(found)


def load(
    path: Path, needs_tables: bool = True, manifests: "ManifestReader | None" = None
) -> "DaemonConfig":
    return _read(path, manifests).finish(_whole_model(), path, needs_tables)


def load_for_checks(
    path: Path, needs_tables: bool = True, manifests: "ManifestReader | None" = None
) -> Config:
    """For a command that sends no alerts, and so does not need the daemon's secrets to be set."""
    return _without_secrets(_read(path, manifests), path, needs_tables)


def load_without_tables(path: Path) -> Config:
    """For a command that needs only the store. A large dbt project would take seconds to read."""
    loader = _read(path, None)
    loader.tables.clear()
    loader.settings.pop("dbt", None)
    return _without_secrets(loader, path, needs_tables=False)


def _without_secrets(loader: "_Loader", path: Path, needs_tables: bool) -> Config:
    loader.drop_if_unreadable("alerts")
    loader.drop_if_unreadable("auth")
    other_keys = loader.settings.keys() - {*Config.model_fields, "defaults"}  # still validated
    return loader.finish(_whole_model() if other_keys else Config, path, needs_tables)


def _whole_model() -> "type[DaemonConfig]":
    from tablewatch.monitor.config.daemon import DaemonConfig  # slow to load

    return DaemonConfig


def _read(path: Path, manifests: "ManifestReader | None") -> "_Loader":
    if not path.exists():
        raise ConfigError([f"{path}: no such file; {_advice_on_missing(path)}"])
    if path.is_dir() and (path / "dbt_project.yml").exists():
        advice = f"name the file, as in -c {path / 'tablewatch.yaml'}"
        raise ConfigError([f"{path}: this folder's YAML files are dbt's: {advice}"])
    paths = files(path)
    if not 0 < len(paths) <= MAX_FILES:
        raise ConfigError([f"{path}: expected from 1 to {MAX_FILES:,} YAML files"])
    loader = _Loader(manifests)
    for file in paths:
        loader.add(file)
    return loader


def _advice_on_missing(path: Path) -> str:
    above = (folder / path for folder in Path.cwd().parents)
    if found := next(filter(os.path.isfile, above), None):
        return f"did you mean -c {found}?"
    return '"tablewatch init" writes one'


class _Loader(Reader):
    def __init__(self, manifests: "ManifestReader | None") -> None:
        super().__init__()
        self._manifests = manifests
        self.settings, self.sources = layered(), layered()
        self.tables: list[TableEntry] = []
        self.complete = True

    def add(self, file: Path) -> None:
        before = len(self.problems)
        document = self.read(file)
        if document is None:
            self.complete &= len(self.problems) == before
            return
        if not isinstance(document, Mapping):
            self.complete = False
            self._refuse(Place(str(file), 1), "", 'expected keys such as "sources" and "tables"')
            return
        for key, value in document.items():
            place = document.places[key]
            if value is None or key.startswith("x-"):  # "x-" keys hold YAML anchors
                continue
            if key == "tables" and isinstance(value, Sequence):
                self.tables += (TableEntry(raw, value.places[n], n) for n, raw in enumerate(value))
            elif key == "sources" and isinstance(value, Mapping):
                for name in value:
                    self._set_once(self.sources, name, value, "sources")
            else:
                self._set_once(self.settings, key, document, "")
                if key == "defaults" and not isinstance(value, Mapping):
                    self._refuse(place, key, "expected keys and values")

    def drop_if_unreadable(self, key: str) -> None:
        others = [each for each in self.problems if not each.key.startswith(f"{key}.")]
        if others != self.problems:
            self.problems = others
            self.settings.pop(key, None)

    def finish(self, model: type[C], path: Path, needs_tables: bool) -> C:
        config = self._config(model, path, needs_tables) if self.complete else None
        if config is None or self.problems:
            raise ConfigError(self._report())
        return config

    def _config(self, model: type[C], path: Path, needs_tables: bool) -> C | None:
        top = Place(str(path), 0)
        needs_tables &= not self.settings.get("dbt")
        if not needs_tables <= len(self.tables) <= MAX_TABLES and "tables" not in self.settings:
            self._refuse(top, "", f'expected from 1 to {MAX_TABLES:,} entries under "tables"')
            self.tables = []
        sources = {name: self._source(name) for name in self.sources}
        defaults = self.settings.pop("defaults", None)
        projects = self._projects(sources)
        defaults = defaults if isinstance(defaults, Mapping) else layered()
        tables = TableBuilder(self.tables, defaults, sources, self.problems).build(projects)
        state = self.settings.places.get("state")
        folder = Path(state.file).parent if state else path if path.is_dir() else path.parent
        try:
            config = model.model_validate(self.settings, context=folder.absolute())
        except ValidationError as error:
            self.problems += explain(error, model, self.settings, top, [])
            return None
        self._refuse_unknown_namespaces()
        dbt = {
            "dbt": tuple(each.settings for each in projects),
            "dbt_reports": tuple(each.project.report for each in projects),
        }
        return config.model_copy(update={"sources": sources, "tables": tables, **dbt})

    def _refuse_unknown_namespaces(self) -> None:
        namespaces = self.settings.get("events", {}).get("namespaces", {})
        for namespace in namespaces:
            if (source := str(namespaces[namespace])) not in self.sources:
                message = f'unknown source "{source}"{suggestion(source, self.sources)}'
                self._refuse(namespaces.places[namespace], "events.namespaces", message)

    def _report(self) -> list[str]:
        # A fault in `defaults` comes up once for each table, always on the same line.
        unique: dict[tuple[Place, str], Problem] = {}
        for problem in self.problems:
            unique.setdefault((problem.place, problem.message), problem)
        return [
            str(problem._replace(message=self._masked(problem)[:_LONGEST_MESSAGE]))
            for problem in sorted(unique.values())
        ]

    def _masked(self, problem: Problem) -> str:
        """Any variable may be a secret, and a setting may have respelled it as a keyword."""
        shown = {
            spelling: f"${{{name}}}"
            for name, value in self.variables.items()
            for spelling in (value.strip(), keyword(value))
            if len(spelling) > 3
        }
        # The file's own folder is no secret, though it may be named as a user or a database is.
        folder = str(Path(problem.place.file).parent.absolute())
        shown.setdefault(folder, folder)
        longest_first = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
        return re.sub(longest_first, lambda found: shown[found[0]], problem.message)

    def _source(self, name: str) -> Source | None:
        raw, place = self.sources[name], self.sources.places[name]
        try:
            return SOURCES.parse(raw, Path(place.file).parent.absolute())
        except ValidationError as error:
            model = SOURCES.model(SOURCES.type_of(raw))
            self.problems += explain(error, model, raw, place, ["sources", name])
        except ValueError as error:
            self._refuse(place, f"sources.{name}", str(error))
        return None

    def _projects(self, sources: dict[str, Source | None]) -> list["DbtEntry"]:
        if not isinstance(self.settings.get("dbt"), Sequence):
            return []
        from tablewatch.monitor.config.dbt_projects import read_projects  # it imports sqlglot

        return read_projects(self.settings.pop("dbt"), sources, self.problems, self._manifests)

    def _set_once(self, target: Mapping, key: str, source: Mapping, parent: str) -> None:
        if first := target.places.get(key):
            message = f'repeated key "{key}" (first at {first.file}:{first.line}): keep one'
            self._refuse(source.places[key], parent, message)
        else:
            target[key], target.places[key] = source[key], source.places[key]

    def _refuse(self, place: Place, key: str, message: str) -> None:
        self.problems.append(Problem(place, key, message))
