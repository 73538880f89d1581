"""What an Iceberg table's metadata means, whether pyiceberg or Trino has read it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

_ADDED, _DELETED, _REPLACES_PARTITIONS = "added-records", "deleted-records", "replace-partitions"
LOAD_KEYS = (_ADDED, _DELETED, _REPLACES_PARTITIONS)
"""What `loads` reads of a snapshot's summary."""
_SMALL_BYTES = 32 * 2**20
_WORTH_COMPACTING = 5
"""By default, rewrite_data_files leaves a partition with fewer files alone."""


class Snapshot(NamedTuple):
    """One commit to an Iceberg table."""

    id: int
    parent: int | None
    committed: datetime
    operation: str | None
    summary: Mapping[str, str]


def ancestry(snapshots: Iterable[Snapshot], current: int | None) -> list[Snapshot]:
    """From the current snapshot back. Those on other branches or rolled back are left out."""
    by_id: dict[int | None, Snapshot] = {snapshot.id: snapshot for snapshot in snapshots}
    line = []
    while snapshot := by_id.pop(current, None):
        line.append(snapshot)
        current = snapshot.parent
    return line


def loads(line: Sequence[Snapshot]) -> dict[int, datetime]:
    """When each snapshot of an `ancestry` that brought rows was committed, oldest first.

    A delete that rewrites files looks just like a reload with fewer rows. It is taken for a reload
    only if the table's last load also replaced rows.
    """
    found, is_reloaded = {}, False
    for snapshot in reversed(line):
        added, deleted = (int(snapshot.summary.get(key, 0)) for key in (_ADDED, _DELETED))
        if snapshot.operation not in ("append", "overwrite") or not added:
            continue
        if snapshot.summary.get(_REPLACES_PARTITIONS) == "true":
            deleted = 0
        if added >= deleted or is_reloaded:
            found[snapshot.id], is_reloaded = snapshot.committed, deleted > 0
    return found


def last_load(line: Sequence[Snapshot]) -> datetime | None:
    return next(reversed(loads(line).values()), None)


def upkeep(
    partitions: Iterable[tuple[int, int]], snapshots: int, manifests: int, delete_files: int
) -> dict[str, int]:
    """`Facts.upkeep`, from each partition's number of data files and their total bytes."""
    sizes = list(partitions)
    crowded = (n for n, size in sizes if n >= _WORTH_COMPACTING and size < n * _SMALL_BYTES)
    return {
        "data_files": sum(files for files, _ in sizes),
        "small_files": sum(crowded),
        "snapshots": snapshots,
        "manifests": manifests,
        "delete_files": delete_files,
    }
