"""Lists the files of a local Parquet source."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from monitor.errors import SourceError, Unreachable

SUFFIXES = (".parquet", ".parq", ".pq")


class File(NamedTuple):
    path: str
    size: int
    modified: float
    version: object
    """Changes whenever the content does."""


@dataclass
class Folder:
    files: list[File] = field(default_factory=list)
    others: set[str] = field(default_factory=set)
    """The names of files that are not data, among which are ready flags."""


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_data(name: str) -> bool:
    """Hive writes data files with no suffix."""
    return not is_hidden(name) and ("." not in name or name.lower().endswith(SUFFIXES))


def children(folder: Path) -> list[tuple[str, bool]]:
    """The visible names in a folder, each with whether it is a folder itself."""
    try:
        return [(e.name, e.is_dir()) for e in os.scandir(folder) if not is_hidden(e.name)]
    except OSError as error:
        raise Unreachable(f"cannot list {folder}: {error.strerror}") from None


def walk(root: Path) -> dict[str, Folder]:
    """Every visible folder under `root`, by its relative path. A file is a folder of one."""
    try:
        if root.is_file():
            return {"": Folder([_file(str(root), root.stat())])}
        folders, pending = {}, [""]
        while pending:
            relative = pending.pop()
            folders[relative] = folder = Folder()
            for entry in os.scandir(f"{root}/{relative}"):
                if entry.is_dir():
                    pending += [] if is_hidden(entry.name) else [f"{relative}{entry.name}/"]
                elif is_data(entry.name):
                    folder.files.append(_file(entry.path, entry.stat()))
                else:
                    folder.others.add(entry.name)
        return folders
    except OSError as error:
        raise SourceError(f"cannot list {error.filename}: {error.strerror}") from None


def _file(path: str, stat: os.stat_result) -> File:
    # A copy can keep the size and the modification time, but not the change time.
    return File(path, stat.st_size, stat.st_mtime, (stat.st_ino, stat.st_ctime_ns))
