"""The settings that every source has."""

from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol

from pydantic import AfterValidator, Field, ValidationInfo

from tablewatch.checks.fields import Duration, Model
from tablewatch.checks.traits import SourceTraits
from tablewatch.checks.wording import duration
from tablewatch.monitor.engines.tariff import Tariff
from tablewatch.monitor.model.errors import missing_extra
from tablewatch.monitor.sql.dialect import Dialect

if TYPE_CHECKING:
    from tablewatch.monitor.engines.engine import Engine


def _from_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path.cwd()) / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_from_the_file)]
"""Starts at the configuration file that names it."""


class EngineState(Protocol):
    """What an engine keeps across restarts."""

    def get(self, keys: list[str]) -> dict[str, Any]: ...

    def put(self, values: dict[str, Any]) -> None: ...

    def add(self, key: str, amount: int) -> int:
        """Adds to a counter, atomically across processes, and returns its new value."""


class Source(Model):
    """The settings of a place where tables are kept. Each engine has a subclass."""

    type: str
    timeout: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(minutes=10)

    engine: ClassVar[str]
    """Its engine's class, as `module:name`. It is imported only when a source is opened."""
    extra: ClassVar[str | None] = None
    """The package's extra that installs the engine's library, if that is optional."""
    dialect: ClassVar[Dialect]
    traits: ClassVar[SourceTraits] = SourceTraits()

    @property
    def slots(self) -> int:
        """How many batches of tables the daemon runs on this source at once."""
        return 1

    @property
    def tariff(self) -> Tariff | None:
        return None

    @property
    def timeout_message(self) -> str:
        return f'the query was cancelled; the source\'s "timeout" is {duration(self.timeout)}'

    def open(self, state: EngineState) -> "Engine[Any]":
        """Connects to nothing yet."""
        with missing_extra(self.extra) if self.extra else nullcontext():
            engine_type: type[Engine[Any]] = resolve_name(self.engine)
        return engine_type(self, state)
