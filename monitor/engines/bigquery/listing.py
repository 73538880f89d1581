"""Tables' partitions. Listing them is billed, so a listing is kept until its table changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from google.cloud.bigquery import Row

from tablewatch.checks.periods import to_millis
from tablewatch.monitor.engines.bigquery.api import Api
from tablewatch.monitor.engines.bigquery.path import TablePath
from tablewatch.monitor.engines.bigquery.resource import TableResource
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql import terms

NO_PARTITION = "~"
"""A `since` that sorts after every id."""
_DOUBTED = "?"
"""Ends the version of a listing that is to be taken once more."""
_WRITES_KEPT = 8
_MOST_DATASETS = 25
_MOST_TABLES = 250


class ListedPartition(NamedTuple):
    """A partition in a listing, or a run of old ones."""

    first: str
    last: str
    """Ids. They differ where old partitions are summed up as one."""
    rows: int
    mark: str

    def __repr__(self) -> str:
        """Stored fingerprints are digests of this text, so it must never change."""
        first, last, rows, mark = self
        return f"Partition({first=}, {last=}, {rows=}, {mark=})"


class Listing(NamedTuple):
    """A table's partitions, in the form in which they are stored between passes."""

    version: str
    """Of the resource that it was taken for."""
    since: str
    """Partitions with earlier ids are summed up, so that years of them stay small."""
    fingerprint: str | None
    """None if BigQuery, or what stands in for it, did not say when partitions were written."""
    rows: int
    writes: list[int]
    """The last few times at which data was written, in milliseconds, oldest first."""
    packed: str
    minutes: Sequence[int] = ()
    """When each of the packed partitions was last written, since 1970. 0 if that is not known."""

    def contradicts(self, resource: TableResource) -> bool:
        """Whether it trails the table, or counts rows that fine-grained DML has deleted."""
        return self.rows != resource.rows and not resource.buffered_since

    def partitions(self) -> Iterator[ListedPartition]:
        for entry in self.packed.split():
            ids, rows, mark = entry.split(":")
            first, _, last = ids.partition("..")
            yield ListedPartition(first, last or first, int(rows), mark)


Wanted = Mapping[TablePath, tuple[TableResource, str]]
"""Each table, with the id of the oldest partition that is needed by itself."""


class ListingCache:
    """The stored listings, which are taken again only for tables that have changed."""

    def __init__(self, api: Api, state: EngineState) -> None:
        self._api, self._state = api, state

    def get(
        self,
        wanted: Wanted,
        query: Callable[[str, Cost], Sequence[Row]],
        costs: Mapping[TablePath, Cost],
    ) -> dict[TablePath, Listing | SourceError]:
        noted = self._state.get([_key(path) for path in wanted])
        found: dict[TablePath, Listing | SourceError] = {}
        stale: dict[TablePath, Listing | None] = {}
        for path, (resource, since) in wanted.items():
            old = Listing(*noted[_key(path)]) if _key(path) in noted else None
            if old and old.fingerprint and old.version == resource.version and old.since <= since:
                found[path] = old
            else:
                stale[path] = old

        def refresh_each(groups: Iterable[tuple[TablePath, ...]]) -> None:
            for group, error in self._api.each(refresh, groups).items():
                if error:
                    found.update(dict.fromkeys(group, error))

        def refresh(group: tuple[TablePath, ...]) -> None:
            cost, rows = Cost(), defaultdict(list)
            try:
                for row in query(_statement(group), cost):
                    rows[row["table_schema"], row["table_name"]].append(row)
            except BadQuery:
                datasets = _by_dataset(group)
                if len(datasets) == 1:
                    raise
                refresh_each(datasets)
                return
            share, rest = divmod(cost.bytes_billed, len(group))
            for number, path in enumerate(group):
                costs[path].bytes_billed += share + (number < rest)
                found[path] = _listing(*wanted[path], rows[path[1:]], stale[path])

        refresh_each(_groups([wanted[path][0] for path in stale]))
        if fresh := {_key(path): found[path] for path in stale if isinstance(found[path], Listing)}:
            self._state.put(fresh)
        return found


def _key(path: TablePath) -> str:
    return f"partitions {path}"


def _by_dataset(paths: Sequence[TablePath]) -> list[tuple[TablePath, ...]]:
    datasets = defaultdict(list)
    for path in paths:
        datasets[path.dataset].append(path)
    return list(map(tuple, datasets.values()))


def _groups(resources: Sequence[TableResource]) -> Iterator[tuple[TablePath, ...]]:
    """The tables that one job lists. A job runs in one location."""
    places = defaultdict(list)
    for resource in resources:
        places[resource.path.project, resource.location].append(resource.path)
    for paths in places.values():
        datasets = _by_dataset(paths)
        for start in range(0, len(datasets), _MOST_DATASETS):
            group = sum(datasets[start : start + _MOST_DATASETS], ())
            yield from (group[n : n + _MOST_TABLES] for n in range(0, len(group), _MOST_TABLES))


def _statement(group: Sequence[TablePath]) -> str:
    """Every column, because the bill is the same and an emulator has fewer of them."""
    text = partial(terms.text, BigQuerySource.dialect)
    return "\nUNION ALL\n".join(
        f"SELECT * FROM `{members[0].project}.{members[0].dataset}.INFORMATION_SCHEMA.PARTITIONS`"
        f" WHERE table_name IN ({', '.join(text(each.table) for each in members)})"
        for members in _by_dataset(group)
    )


def _listing(
    resource: TableResource, since: str, rows: Sequence[Row], old: Listing | None
) -> Listing:
    if since == NO_PARTITION and old:  # the table may be watched, as well as being a view's base
        since = old.since
    times = [row.get("last_modified_time") for row in rows]
    partitions = sorted(_partition(resource, row) for row in rows)
    total = sum(partition.rows for partition in partitions)
    fingerprint = None if None in times else digest(resource.path, resource.created, partitions)
    # Emptying a partition moves its time too, but is no load.
    writes = {to_millis(t) for t, row in zip(times, rows, strict=True) if t and row["total_rows"]}
    listed = [] if since == NO_PARTITION else _summed(partitions, since)
    packed = " ".join(map(_pack, listed))
    written = {row["partition_id"]: to_millis(t) for t, row in zip(times, rows, strict=True) if t}
    minutes = [written.get(p.first, 0) // 60_000 if p.first == p.last else 0 for p in listed]
    listing = Listing(
        resource.version, since, fingerprint, total, sorted(writes)[-_WRITES_KEPT:], packed, minutes
    )
    if _may_trail(listing, resource, old):
        return listing._replace(version=resource.version + _DOUBTED)
    return listing


def _may_trail(listing: Listing, resource: TableResource, old: Listing | None) -> bool:
    """Whether the listing is worth taking once more, although the table has not changed."""
    if listing.contradicts(resource):
        return not (old and old.version.endswith(_DOUBTED))
    if old is None or resource.buffered_since:
        return False
    has_changed = old.version.removesuffix(_DOUBTED) != resource.version
    return has_changed and old.fingerprint == listing.fingerprint


def _partition(resource: TableResource, row: Row) -> ListedPartition:
    id = row["partition_id"] or "__UNPARTITIONED__"
    # A delete may leave the time as it was.
    changes: list[Any] = [row.get(name) for name in ("last_modified_time", "total_logical_bytes")]
    rows = row["total_rows"] or 0
    mark = digest(resource.path, resource.created, rows, changes)[:10]
    return ListedPartition(id, id, rows, mark)


def _summed(partitions: list[ListedPartition], since: str) -> list[ListedPartition]:
    """The newest old partition with rows stays apart: a stale table's newest row is there."""
    old = [partition for partition in partitions if partition.first < since and partition.rows][:-1]
    if not old:
        return partitions
    summary = ListedPartition(old[0].first, old[-1].last, sum(p.rows for p in old), digest(old))
    return [summary, *(partition for partition in partitions if partition.first > summary.last)]


def _pack(partition: ListedPartition) -> str:
    first, last, rows, mark = partition
    return f"{first}{'' if first == last else f'..{last}'}:{rows}:{mark}"
