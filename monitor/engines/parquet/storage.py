"""Where a Parquet source's files are kept, and which of them are Parquet."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tablewatch.monitor.model.errors import BadQuery, SourceError, Unreachable

if TYPE_CHECKING:
    from tablewatch.monitor.engines.embedded.engine import Connection

SUFFIXES = (".parquet", ".parq", ".pq")
PARQUET_SUFFIX = re.compile(r"\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|lz4|br|brotli))?$", re.I)
_HIVE_NAME = re.compile(r"[^.]*(\.c\d+)?")
"""Hive writes data files with no suffix, and Spark writes Hive's with one such as `.c000`."""
_MAGIC = b"PAR1"
_TAIL_BYTES = 16_384
"""Enough for most footers."""


class File(NamedTuple):
    """A file as it was listed."""

    path: str
    size: int
    modified: float
    version: object = None
    """Tells apart contents that have one size and one modification time."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def as_tree(self) -> "Tree":
        return {"": Folder([self])}


@dataclass
class Folder:
    """What lies directly in a folder."""

    files: list[File] = field(default_factory=list)
    """Those that may be data."""
    others: set[str] = field(default_factory=set)
    """The names of hidden files and folders, markers and ready flags."""

    def add(self, name: str, file: File, flag: str | None) -> None:
        # An empty file is a marker, or a bucket of Hive's with no rows, unless it is just begun.
        if name != flag and not is_hidden(name) and (file.size or PARQUET_SUFFIX.search(name)):
            self.files.append(file)
        else:
            self.others.add(name)


Tree = dict[str, Folder]
"""Every visible folder of a table, by its relative path and a slash. The table's own is ""."""
Children = Callable[[str], list[tuple[str, bool]]]
"""The names in a folder, each with whether it is a folder itself."""


def is_hidden(name: str) -> bool:
    """Writers keep unfinished work under such names. `_key=value` is a partition, as in Spark."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


class Storage(ABC):
    """A place that holds files."""

    least_threads = 1

    @property
    def options(self) -> dict[str, str]:
        """What sends delta-rs to the same place."""
        return {}

    @abstractmethod
    def browse(self, root: str) -> Children:
        """For looking through the folders at and under `root`."""

    @abstractmethod
    def walk(self, folder: str, flag: str | None) -> Tree | None:
        """None if there is no such folder."""

    @abstractmethod
    def file(self, path: str) -> File | None: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool:
        """False too if it may not be looked at."""

    @abstractmethod
    def above(self, path: str) -> list[str]:
        """The folders that hold `path`. With a slash at its end, it is one of them."""

    @abstractmethod
    def read(self, file: File, start: int, length: int) -> bytes:
        """Raises OSError if this file cannot be read."""

    @abstractmethod
    def pattern(self, file: File) -> str:
        """What `read_parquet` takes to mean this file alone."""

    def attach(self, connection: "Connection") -> None:  # noqa: B027
        """Lets a new connection read the files."""

    def footers(self, files: list[File]) -> Iterable[bytes | None]:
        return map(self.footer, files)

    def footer(self, file: File) -> bytes | None:
        """None if the file is not Parquet, and empty if it should be but cannot be read."""
        try:
            tail = self._last(file, _TAIL_BYTES)
            if tail.endswith(_MAGIC) and len(tail) > 12:
                length = int.from_bytes(tail[-8:-4], "little") + 8
                if length > file.size:
                    return b""
                return (tail if length <= len(tail) else self._last(file, length))[-length:]
            # Under another name, such as `a.parquet.tmp`, an unfinished file is no fault.
            if _HIVE_NAME.fullmatch(file.name) and self.read(file, 0, 4) == _MAGIC:
                return b""
        except OSError:
            if _HIVE_NAME.fullmatch(file.name):
                return b""
        return b"" if PARQUET_SUFFIX.search(file.name) else None

    def _last(self, file: File, length: int) -> bytes:
        length = min(length, file.size)
        return self.read(file, file.size - length, length) if length else b""


class Disk(Storage):
    """The local file system."""

    def attach(self, connection: "Connection") -> None:
        connection.execute("SET GLOBAL disable_parquet_prefetching = true")  # the kernel does it

    def browse(self, root: str) -> Children:
        return _children

    def walk(self, folder: str, flag: str | None) -> Tree | None:
        tree, pending = {}, [""]
        try:
            while pending:
                relative = pending.pop()
                # A job may remove files and folders while they are being listed.
                with suppress(FileNotFoundError, NotADirectoryError):
                    entries = os.scandir(f"{folder}/{relative}")
                    tree[relative] = listed = Folder()
                    for entry in entries:
                        if not entry.is_dir():
                            with suppress(FileNotFoundError):
                                listed.add(entry.name, _file(entry.path, entry.stat()), flag)
                        elif is_hidden(entry.name):
                            listed.others.add(entry.name)
                        else:
                            pending.append(f"{relative}{entry.name}/")
        except OSError as error:
            raise SourceError(f"cannot list {error.filename}: {error.strerror}") from None
        return tree or None

    def file(self, path: str) -> File | None:
        try:
            return _file(path, Path(path).stat()) if Path(path).is_file() else None
        except OSError as error:
            raise SourceError(f"cannot open {path}: {error.strerror}") from None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)  # noqa: PTH112

    def above(self, path: str) -> list[str]:
        """Where they really are, since a link may lead into a table."""
        real = Path(os.path.realpath(path))
        return list(map(str, [real, *real.parents] if path.endswith("/") else real.parents))

    def read(self, file: File, start: int, length: int) -> bytes:
        descriptor = os.open(file.path, os.O_RDONLY)
        try:
            return os.pread(descriptor, length, start)
        finally:
            os.close(descriptor)

    def pattern(self, file: File) -> str:
        if not file.path.isascii() and re.search("[\ud800-\udfff]", file.path):
            raise BadQuery(f"the name of {file.path!a} is not UTF-8: rename it")
        # DuckDB takes a backslash in a pattern for a slash, and then tries the path as it is.
        return file.path if "\\" in file.path else glob.escape(file.path)


def _children(folder: str) -> list[tuple[str, bool]]:
    try:
        return [(e.name, os.path.isdir(e)) for e in os.scandir(folder)]  # noqa: PTH112
    except OSError as error:
        raise Unreachable(f"cannot list {folder}: {error.strerror}") from None


def _file(path: str, stat: os.stat_result) -> File:
    # A copy can keep the size and the modification time, but not the change time.
    return File(path, stat.st_size, stat.st_mtime, (stat.st_ino, stat.st_ctime_ns))
