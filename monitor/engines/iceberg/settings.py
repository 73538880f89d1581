"""Iceberg tables, in any catalog that pyiceberg supports."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr

from tablewatch.checks.fields import Text
from tablewatch.checks.traits import FREE_READS, SourceTraits
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource


def _as_text(value: Any) -> Any:
    """YAML reads `true` and `60` as a boolean and a number; pyiceberg takes only text."""
    return str(value).lower() if isinstance(value, int | float) else value


Property = Annotated[
    SecretStr, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)
]


class IcebergSource(EmbeddedSource):
    """A source that is an Iceberg catalog."""

    type: Literal["iceberg"]
    catalog: Text = "default"
    properties: dict[str, Property] = Field(default_factory=dict)
    """Any of them may hold a credential."""

    engine = "tablewatch.monitor.engines.iceberg.engine:IcebergEngine"
    extra = "iceberg"
    traits = SourceTraits(FREE_READS, case_sensitive=True)
