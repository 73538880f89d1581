"""A watched table, and the defaults that its kind supplies."""

from collections import Counter
from datetime import timedelta
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NewType, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, InstanceOf, model_validator
from pydantic.json_schema import SkipJsonSchema

from tablewatch.checks import names
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check
from tablewatch.checks.fields import (
    Column,
    Duration,
    Keyword,
    Model,
    Name,
    Names,
    Schedule,
    Text,
    Texts,
    Zone,
)
from tablewatch.checks.load_time import load_time_column, unfit
from tablewatch.checks.measures import Sample
from tablewatch.checks.partitioning import Partitioning
from tablewatch.checks.schema import Schema
from tablewatch.checks.traits import SourceTraits
from tablewatch.checks.types.freshness import Freshness
from tablewatch.checks.types.registry import AnyCheck, parse_check

TableKind = Literal["derived", "stable", "live", "snapshot", "materialized_view", "view"]
TableId = NewType("TableId", str)
"""`source:name`, under which the store keeps a table's past."""
MAX_MORE_CHECKS = 1_000
DEFAULT_CHECKS = ("row_count", "freshness", "zero_rows", "lost_rows", "schema")


def default_checks(unbilled: bool) -> tuple[str, ...]:
    """The checks of a table that lists none. `unbilled` is whether reading it costs no money."""
    return (*DEFAULT_CHECKS, "profile") if unbilled else DEFAULT_CHECKS


def _false_if_off(value: Any) -> Any:
    return False if str(value).lower() == "false" else value


class Table(Model):
    """A watched table: a name in a source, and how to check it."""

    name: Name
    source: Text
    exclude: Names = ()
    """The tables, or globs, that a glob leaves out."""
    kind: Annotated[TableKind, Keyword] = "derived"
    check_every: Schedule = timedelta(minutes=10)
    timezone: Zone = ZoneInfo("UTC")
    partition: Partitioning | None = None
    loaded_at: Annotated[Literal[False] | Column | None, BeforeValidator(_false_if_off)] = None
    """False if no column says when rows arrived, whatever its name. None to go by the names."""
    carries_loaded_at: bool = False
    """Its load time is that of the raw rows that it is built from, some time later."""
    window: Duration = timedelta(hours=1)
    lag: Duration = timedelta(minutes=30)
    where: Text | None = None
    sample: Sample | None = None
    hide_values: bool | Names = False
    owners: Texts = ()
    tier: int | None = Field(None, ge=1, le=9)
    tags: Texts = ()
    no_triage: bool = False
    runbook: Annotated[str, Field(pattern=r"^https?://[^\s<>|]+$")] | None = None
    upstream: Names = ()
    exposures: Texts = ()
    """The dashboards and other uses that depend on it."""
    listed_checks: tuple[AnyCheck, ...] | None = Field(None, alias="checks", max_length=200)
    more_checks: tuple[AnyCheck, ...] = Field((), max_length=MAX_MORE_CHECKS)
    """Beside its other checks. One that has the name of another takes its place."""
    skip_checks: Texts = ()
    traits: SkipJsonSchema[InstanceOf[SourceTraits]] = SourceTraits()
    """Its source's. Not a setting."""
    vanished: SkipJsonSchema[InstanceOf[bool]] = False
    """A glob once matched it, and its source no longer lists it. Not a setting."""
    from_dbt: SkipJsonSchema[InstanceOf[bool]] = False
    """A manifest lists it, so what it leaves out is inferred as for a glob. Not a setting."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for checks in (self.listed_checks or (), self.more_checks):
            for name, times in Counter(check.name for check in checks).items():
                if times > 1:
                    raise ValueError(f'{times} checks are named "{name}": give each its own "name"')
        if self.skip_checks and not self.checks:
            raise ValueError('"skip_checks" leaves no check: put the table in a glob\'s "exclude"')
        is_inferred = self.from_dbt or names.is_glob(self.name)
        if self.partition and not self.partition.located and not is_inferred:
            raise ValueError('"partition" needs "column" or "columns", or null to have none')
        if not timedelta(minutes=5) <= self.window <= timedelta(days=1) or (
            timedelta(days=1) % self.window
        ):
            raise ValueError('"window" must be from 5m to 1d, and divide a day evenly')
        return self

    @property
    def id(self) -> TableId:
        return TableId(f"{self.source}:{self.name}")

    @property
    def unique_name(self) -> str:
        """What tells it from every other watched table, in as few words as will do."""
        return self.name

    def matches(self, glob: str) -> bool:
        """Whether a glob takes it in. One written as `source:glob` keeps to that source."""
        unqualified = glob.removeprefix(f"{self.source}:")
        return any(self.traits.matches(self.name, each) for each in {glob, unqualified})

    def load_time(self, schema: Schema) -> str | None:
        """The column that says when each row arrived. None if it has none, or not that one."""
        if self.loaded_at is None:
            return load_time_column(schema)
        return self.loaded_at if self.loaded_at and not unfit(self.loaded_at, schema) else None

    def load_time_errors(self, schema: Schema) -> dict[str, str]:
        """What is wrong with `loaded_at`, if anything, by the check that is to say so."""
        if not (reason := self.loaded_at and schema.fields and unfit(self.loaded_at, schema)):
            return {}
        freshness = [check for check in self.checks if isinstance(check, Freshness)]
        # dbt's `loaded_at_field` may be a date, which serves its freshness but times no arrival.
        if self.from_dbt and any(check.column == self.loaded_at for check in freshness):
            return {}
        return {(freshness or self.checks)[0].name: f'"loaded_at": {reason}'}

    def replace(self, **changes: Any) -> "Table":
        """A copy with other values. `model_copy` would keep the cached properties."""
        values = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_construct(**values | changes)

    def unwindowed(self) -> "Table":
        """A live table, cut into its partitions as any other is."""
        return self.replace(window=None) if self.calendar.window else self

    @property
    def rank(self) -> int:
        """Sorts by tier, with no tier last."""
        return self.tier or 10

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        by_name = {check.name: check for check in (*self._usual_checks(), *self.more_checks)}
        return tuple(check for name, check in by_name.items() if name not in self.skip_checks)

    def _usual_checks(self) -> tuple[Check, ...]:
        if not self.listed_checks:
            return _defaults(*default_checks(self.traits.reads.unbilled))
        types = {check.type for check in self.listed_checks}
        if self.partition and self.partition.ready_flag and "zero_rows" not in types:
            # Other checks wait for the flag in silence; this one reports that it is late.
            return (*self.listed_checks, *_defaults("zero_rows"))
        return self.listed_checks

    @cached_property
    def calendar(self) -> Calendar:
        if self.kind == "live":
            window = self.window if self.partition else None
            return Calendar(self.partition, self.timezone, window=window, lag=self.lag)
        is_snapshot, carries = self.kind == "snapshot", self.carries_loaded_at
        return Calendar(self.partition, self.timezone, is_snapshot, carries_load_time=carries)


class Namesake(Table):
    """A table whose name is also that of a watched table in another source."""

    @classmethod
    def of(cls, table: Table) -> "Namesake":
        return cls.model_construct(**{name: getattr(table, name) for name in Table.model_fields})

    @property
    def unique_name(self) -> str:
        return self.id


@cache
def _defaults(*types: str) -> tuple[Check, ...]:
    return tuple(parse_check({"type": type}) for type in types)
