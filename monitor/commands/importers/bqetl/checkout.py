"""Reads a bigquery-etl checkout: its DAGs, and the folder of each table."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from tablewatch.checks.fields import OneOrMany, parse_date
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.validation import first_fault

_Day = Annotated[date, BeforeValidator(lambda value: parse_date(str(value)[:10]))]


class _Lenient(BaseModel):
    """Unknown keys are bigquery-etl's business, and an empty one is as good as none."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None or k == "date_partition_parameter"}


class _DagDefaults(_Lenient):
    owner: str | None = None
    start_date: _Day | None = None
    end_date: _Day | None = None


class Dag(_Lenient):
    """An entry of dags.yaml."""

    schedule_interval: str = "once"
    default_args: _DagDefaults = _DagDefaults()
    tags: list[str] = []


class _Dependency(_Lenient):
    task_id: str


class Scheduling(_Lenient):
    """The `scheduling` key of a metadata.yaml."""

    dag_name: str | None = None
    task_name: str | None = None
    start_date: _Day | None = None
    date_partition_parameter: str | None = "submission_date"
    date_partition_offset: int | None = Field(None, ge=-3_650, le=3_650)
    parameters: list[str] = []
    arguments: list[Any] = []
    referenced_tables: list[list[str]] | None = None
    depends_on: list[_Dependency] = []


class TimePartitioning(_Lenient):
    """The `time_partitioning` key of a metadata.yaml."""

    type: str = "day"
    field: str = "_PARTITIONTIME"


class _BigQuery(_Lenient):
    time_partitioning: TimePartitioning | None = None


class Metadata(_Lenient):
    """A table's metadata.yaml."""

    owners: Annotated[list[str], OneOrMany] = []
    deprecated: bool = False
    scheduling: Scheduling = Scheduling()
    bigquery: _BigQuery = _BigQuery()


class _ProjectDefaults(_Lenient):
    project: str | None = None
    user_facing_project: str | None = None


class _Project(_Lenient):
    default: _ProjectDefaults = _ProjectDefaults()


class Address(NamedTuple):
    """A table's full name, which is also its folder's path."""

    project: str
    dataset: str
    table: str


class Note(NamedTuple):
    """Something that was left out or changed, and the file that it is in."""

    file: str
    text: str


@dataclass(frozen=True)
class Folder:
    """One table's folder in the checkout."""

    address: Address
    path: Path
    files: frozenset[str]
    metadata: Metadata

    def read(self, name: str) -> str:
        return _read(self.path / name) if name in self.files else ""

    def note(self, name: str, text: str) -> Note:
        return Note("/".join(("sql", *self.address, name)), text)


@dataclass(frozen=True)
class Checkout:
    """A bigquery-etl repository's DAGs and table folders."""

    dags: dict[str, Dag]
    folders: dict[Address, Folder]
    project: str
    """The main one."""
    mirror: str | None
    """A project whose views stand for the main one's."""
    notes: list[Note]


def load(root: Path) -> Checkout:
    if not (root / "dags.yaml").is_file() or not (root / "sql").is_dir():
        raise UserError(f"{root} is not a bigquery-etl checkout: expected dags.yaml and sql/ in it")
    try:
        written = _yaml(root / "dags.yaml")
        settings = root / "bqetl_project.yaml"
        defaults = _Project.model_validate(_yaml(settings) if settings.is_file() else {}).default
    except ValueError as error:
        raise UserError(f"{root}: {first_fault(error)}") from None

    dags, folders, notes = {}, {}, []
    for name, dag in written.items():
        try:
            dags[str(name)] = Dag.model_validate(dag)
        except ValueError as error:
            notes.append(Note("dags.yaml", f"{name} is left out: {first_fault(error)}"))
    for path in sorted(root.glob("sql/*/*/*/")):
        address, files = Address(*path.parts[-3:]), frozenset(f.name for f in path.glob("*.*"))
        try:
            raw = _yaml(path / "metadata.yaml") if "metadata.yaml" in files else {}
            folders[address] = Folder(address, path, files, Metadata.model_validate(raw))
        except ValueError as error:
            notes.append(Note("/".join(("sql", *address)), f"left out: {first_fault(error)}"))
    projects = Counter(address.project for address in folders)
    project = defaults.project if defaults.project in projects else None
    main = project or max(projects, key=projects.__getitem__, default="")
    return Checkout(dags, folders, main, defaults.user_facing_project, notes)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _yaml(path: Path) -> dict[Any, Any]:
    try:
        document = yaml.load(_read(path), yaml.CSafeLoader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        near = f" near line {mark.line + 1}" if mark else ""
        raise ValueError(f"{path.name} is not valid YAML{near}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{path.name} must hold keys and values")
    return document
