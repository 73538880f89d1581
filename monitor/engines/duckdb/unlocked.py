"""Reads a DuckDB file without locking it.

DuckDB locks every local file that it opens, and a writer that meets the lock fails at once. It does
not lock what it reads through fsspec. The lock's job is done here instead: a block reaches DuckDB
only if the file is still as it was, so DuckDB never parses a mixture of two versions.
"""

import os
from contextlib import ExitStack
from errno import EACCES, EAGAIN
from io import FileIO
from pathlib import Path
from threading import get_ident
from typing import Any

import duckdb
from fsspec import AbstractFileSystem

from tablewatch.monitor.engines.duckdb.marks import fingerprint, marks_of
from tablewatch.monitor.sql.dialects.duckdb import identifier, quoted


def _has_writer(path: Path) -> bool:
    with FileIO(path) as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)  # asks about a lock, and takes none
        except OSError as error:  # a file system may have no locks at all
            return error.errno in (EACCES, EAGAIN)
    return False


class FileVersion(AbstractFileSystem):  # type: ignore[misc]
    """A file system that shows a database as it is now, and fails once a writer has come."""

    protocol = "unlocked"
    cachable = False

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path.resolve()
        self._marks = marks_of(self._path)
        self.fingerprint = fingerprint(self._path, self._marks)
        self.disturbed = False
        """Whether a writer has been noticed. Nothing more can be read then."""

    def connect(self, name: str, config: dict[str, Any]) -> duckdb.DuckDBPyConnection | None:
        """A connection whose only database is this one. None if a writer is in the way."""
        if _has_writer(self._path):
            return None
        url = quoted(f"{self.protocol}://{self._path}")
        alias = identifier(name)
        # DuckDB takes the file for a remote one, and would fetch its blocks ahead in large copies.
        config = {**config, "storage_block_prefetch": "never"}
        with ExitStack() as opened:
            connection = opened.enter_context(duckdb.connect(config=config))
            connection.register_filesystem(self)
            try:
                # The last database left is every cursor's default. Ours may be called "memory".
                connection.execute(
                    """ATTACH ':memory:' AS "for.now"; USE "for.now"; DETACH memory;"""
                    f""" ATTACH {url} AS {alias} (READ_ONLY); USE {alias}; DETACH "for.now";"""
                )
            except duckdb.Error:
                if self.is_intact():
                    raise
            if not self.is_intact():  # a log that came or went meanwhile was not read
                return None
            opened.pop_all()
        return connection

    def is_intact(self) -> bool:
        try:
            if _has_writer(self._path) or marks_of(self._path) != self._marks:
                self.disturbed = True
        except FileNotFoundError:
            self.disturbed = True
        return not self.disturbed

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"type": "file", "size": Path(self._strip_protocol(path)).stat().st_size}

    def open(self, path: str, *_: Any, **__: Any) -> "_VerifiedFile":
        return _VerifiedFile(self._strip_protocol(path), self)


class _VerifiedFile:
    """The database or its log, open for reading. DuckDB's threads each seek and then read."""

    def __init__(self, path: str, version: FileVersion) -> None:
        self._file, self._version = FileIO(path), version
        self._positions: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self._positions[get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(get_ident(), 0)

    def read(self, size: int) -> bytes:
        position = self.tell()
        data = os.pread(self._file.fileno(), size, position)
        if not self._version.is_intact():  # afterwards: a write marks the file, then changes it
            raise OSError("a writer has opened the file")
        self.seek(position + len(data))
        return data

    def close(self) -> None:
        self._file.close()
