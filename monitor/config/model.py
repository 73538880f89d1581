"""The top level of the configuration, as far as checks need it."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, InstanceOf, ValidationInfo, field_validator
from pydantic.json_schema import SkipJsonSchema

from tablewatch.checks.fields import Model
from tablewatch.checks.table import Table
from tablewatch.monitor.dbt.report import Report
from tablewatch.monitor.dbt.settings import DbtSettings
from tablewatch.monitor.engines.registry import AnySource

MAX_TABLES = 50_000


def _default_state() -> str:
    """A service's configuration is read-only. systemd lists the folders that it may write to."""
    folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return str(Path(folder or ".tablewatch", "state.db"))


class Config(Model):
    """What is checked and where its results are kept, with the defaults applied."""

    state: str = Field(default_factory=_default_state, validate_default=True, repr=False)
    sources: dict[str, AnySource] = Field(default_factory=dict)
    tables: Annotated[tuple[Table, ...], Field(max_length=MAX_TABLES)] = ()
    dbt: tuple[DbtSettings, ...] = ()
    dbt_reports: SkipJsonSchema[tuple[InstanceOf[Report], ...]] = ()
    """How each manifest was read. Not a setting."""

    @field_validator("state")
    @classmethod
    def _locate(cls, state: str, info: ValidationInfo) -> str:
        if state.startswith(("postgresql://", "postgres://")):
            return state
        if "://" in state:
            raise ValueError("must be a file's path or a postgresql:// URL")
        return str((info.context or Path()) / Path(state).expanduser())
