"""Tables that are Parquet files, or folders of them, on a disk or in a bucket."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from tablewatch.checks.fields import Text
from tablewatch.checks.traits import FREE_READS, SourceTraits
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource
from tablewatch.monitor.engines.source import RelativePath

_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs"}


def path_or_bucket(value: Any, as_path: ValidatorFunctionWrapHandler) -> Any:
    scheme, is_url, rest = str(value).partition("://")
    if not is_url:
        return as_path(Path(value) if isinstance(value, str) else value)
    if scheme.lower() not in _SCHEMES or not re.fullmatch(r"[\w.-]+(/.*)?", rest):
        raise ValueError("expected a local path, s3://bucket/prefix or gs://bucket/prefix")
    return f"{_SCHEMES[scheme.lower()]}://{rest.rstrip('/')}"


def server_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/@?#\s]+/?", url):
        raise ValueError("expected a server's URL, such as https://s3.example.com:9000")
    return url.rstrip("/")


class ParquetSource(EmbeddedSource):
    """The settings of a source of Parquet files."""

    type: Literal["parquet"]
    path: Annotated[RelativePath | str, WrapValidator(path_or_bucket)]
    """A bucket's URL stays text."""
    endpoint: Annotated[str, AfterValidator(server_url)] | None = None
    region: Text | None = None
    anonymous: bool = False

    engine = "tablewatch.monitor.engines.parquet.engine:ParquetEngine"
    traits = SourceTraits(FREE_READS, case_sensitive=True)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for key in ("endpoint", "region", "anonymous"):
            if getattr(self, key) and isinstance(self.path, Path):
                raise ValueError(f'"{key}" applies only when "path" is in a bucket')
        return self
