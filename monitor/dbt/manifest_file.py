"""Reads a manifest where it lies, and tells when it has changed."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from tablewatch.monitor.dbt.manifest import OLDEST_VERSION, Manifest
from tablewatch.monitor.dbt.settings import DbtSettings
from tablewatch.monitor.engines.parquet.settings import ParquetSource
from tablewatch.monitor.engines.parquet.storage import File
from tablewatch.monitor.model.errors import SourceError, UserError, missing_extra
from tablewatch.monitor.model.validation import first_fault

if TYPE_CHECKING:
    from tablewatch.monitor.engines.parquet.bucket import Bucket

MAX_BYTES = 2**30


class HalfWritten(UserError):
    """A manifest that is not whole JSON, as while dbt writes it."""


class ManifestFile:
    """A manifest on a disk or in a bucket."""

    def __init__(self, settings: DbtSettings) -> None:
        self._location = settings.manifest
        self._bucket = None if isinstance(settings.manifest, Path) else _bucket(settings)

    def version(self) -> File | None:
        """It changes whenever the manifest does. None while that cannot be reached."""
        try:
            return self._listed()
        except (OSError, SourceError):
            return None

    def read(self) -> tuple[Manifest, File]:
        """The manifest, and its version from just before. Raises `UserError`."""
        try:
            file = self._listed()
            if file is None:
                raise UserError(f'no manifest at {self._location}: "dbt compile" writes one')
            if file.size > MAX_BYTES:
                raise UserError(f"{self._location} is larger than the limit of 1 GiB")
            bucket = self._bucket
            text = bucket.read(file, 0, file.size) if bucket else Path(file.path).read_bytes()
        except (OSError, SourceError) as error:
            raise UserError(f"cannot read the manifest: {error}") from None
        return self._parse(text), file

    def _listed(self) -> File | None:
        if self._bucket:
            return self._bucket.file(str(self._location))
        if not (path := Path(self._location)).is_file():
            return None
        stat = path.stat()
        return File(str(path), stat.st_size, stat.st_mtime, (stat.st_ino, stat.st_ctime_ns))

    def _parse(self, text: bytes) -> Manifest:
        try:
            manifest = Manifest.model_validate(json.loads(text))
        except ValidationError as error:
            fault = first_fault(error)
            raise UserError(f"{self._location} is not a dbt manifest ({fault})") from None
        except (ValueError, RecursionError):
            advice = 'wait for dbt to finish, or run "dbt compile" again'
            raise HalfWritten(f"{self._location} is half-written, or no JSON: {advice}") from None
        if manifest.metadata.version < OLDEST_VERSION:
            writer = f"dbt {manifest.metadata.dbt_version}"
            raise UserError(f"{self._location} is from {writer}: write it with 1.7 or later")
        return manifest


def _bucket(settings: DbtSettings) -> "Bucket":
    with missing_extra("cloud"):
        from tablewatch.monitor.engines.parquet.bucket import Bucket

    keys = {"path": settings.manifest, "endpoint": settings.endpoint, "region": settings.region}
    return Bucket(ParquetSource.model_validate({"type": "parquet", **keys}))
