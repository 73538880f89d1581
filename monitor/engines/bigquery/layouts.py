"""Turns what BigQuery says about a table into its layout."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import zip_longest
from typing import Any, cast

from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.evidence import Facts, Refresh
from tablewatch.checks.measures import Cells, Extent, Measure
from tablewatch.checks.periods import ALL, BEGINNING, END, Span, from_millis
from tablewatch.checks.schema import Kind
from tablewatch.checks.table import Table, TableKind
from tablewatch.monitor.engines.bigquery import wildcards
from tablewatch.monitor.engines.bigquery.api import LEAST_BILLED
from tablewatch.monitor.engines.bigquery.listing import NO_PARTITION, Listing
from tablewatch.monitor.engines.bigquery.resource import TableResource
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.scan import Scan
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.table_sql import Condition, TableSql

_KINDS: dict[str, TableKind] = {"VIEW": "view", "MATERIALIZED_VIEW": "materialized_view"}
_LISTED_APART = timedelta(days=35)
"""At least this far back, for `wait`, `--at` and tables that are compared with this one."""
_FIRST_PARTITION = datetime(1960, 1, 1, tzinfo=UTC)
_STREAMING_DELAY = timedelta(hours=2)
"""How long before it arrives a streamed row is expected to be dated, at most."""
_MERGE_WARNING = (
    "while change data capture has rows to merge, each pass is billed for the whole table:"
    ' set a long "check_every", or a longer max_staleness on the table'
)


@dataclass(frozen=True, kw_only=True)
class BigQueryLayout(Layout):
    """A layout that keeps its table's metadata, and knows where that can trail the rows."""

    resource: TableResource
    judged: datetime
    """When the oldest judged partition starts."""
    mark: str | None
    """Of all the pieces, so that an idle pass need not build them."""
    buffered_rows: Callable[[Sequence[Span]], str | None]
    """A relation that gives the streaming buffer's rows their time, if these spans need one."""

    @cached_property
    def fingerprint(self) -> str | None:
        return self.mark and digest(self.mark, self._salt)

    def fingerprint_of(self, span: Span) -> str | None:
        if span.end <= self.judged:
            # A base table's every change would have a view's whole history read again.
            return None if self.kind == "materialized_view" else super().fingerprint_of(span)
        if self.resource.buffered_since and not self.touching(span):
            return None
        return super().fingerprint_of(span)

    def stored_bytes(self, spans: Iterable[Span]) -> int:
        """The size of the partitions that `spans` touch, with all their columns."""
        pieces = {id(piece): piece for span in spans for piece in self.touching(span)}.values()
        table = self.resource
        if table.upserted or any(piece.rows is None for piece in pieces):
            return table.bytes
        return table.bytes * sum(piece.rows or 0 for piece in pieces) // max(table.rows, 1)

    def answer(self, measure: Measure[Any], span: Span, at: datetime) -> Cells | None:
        """Metadata can trail streamed rows, so a zero that would raise an alarm is confirmed."""
        answer = super().answer(measure, span, at)
        is_judged = span == ALL or self.judged < span.end < END
        return None if answer is measure.empty and is_judged else answer


def layout_of(scan: Scan) -> BigQueryLayout:
    return cast(BigQueryLayout, scan.layout)


def reads_only_its_table(scan: Scan) -> bool:
    own_sql = any(measure.is_query for measure in scan.needs)
    return layout_of(scan).resource.type == "TABLE" and not own_sql


class LayoutBuilder:
    """A table's free metadata on its way to a layout. Each public method finishes it one way."""

    def __init__(self, table: Table, resource: TableResource, at: datetime) -> None:
        self.table, self.resource, self.at = table, resource, at
        self.due_partitions = table.calendar.due_partitions(at, resource.expiry)
        self.judged = self.due_partitions.recent[0].start
        self.ids = resource.scheme.ids_for(table) if resource.scheme else None

    @property
    def is_listed(self) -> bool:
        """A live window is shorter than a partition, so a listing would tell nothing."""
        return self.resource.type == "TABLE" and not self.table.calendar.window

    @property
    def since(self) -> str:
        """The id of the oldest partition that the checks need by itself."""
        if not self.ids:
            return NO_PARTITION
        slack = self.judged - self.table.calendar.judged_from(self.at, self.resource.expiry)
        oldest = min(self._spans[0].start - slack, self.at - _LISTED_APART)
        return self.ids.id_at(oldest)

    def unlisted(self) -> Layout:
        resource = self.resource
        stored = resource.type in ("TABLE", "SNAPSHOT") and not resource.buffered_since
        mark = resource.version if stored else None
        if resource.type != "TABLE" or not self.table.calendar.window:
            return self._layout([Piece(fingerprint=mark)], mark)
        # If the table has stalled, its newest row is looked for only in the slice before that.
        cut = resource.modified - self.table.lag - self.table.window
        cut = cut.replace(minute=0, second=0, microsecond=0)
        return self._layout([Piece(Span(end=cut)), Piece(Span(cut), mark)], None)

    def materialized(self, fingerprint: str | None, refresh: Refresh) -> Layout:
        facts = Facts(self.resource.schema, refresh=refresh)
        return replace(self._layout([Piece(fingerprint=fingerprint)], fingerprint), facts=facts)

    def listed(self, listing: Listing) -> Layout:
        mark, trusted = listing.fingerprint, not listing.contradicts(self.resource)
        # If a second look did not help, the partitions' marks cannot be trusted to move either.
        lasting = not trusted and listing.version == self.resource.version
        if lasting:
            mark = mark and digest(mark, self.resource.version)

        def pieces() -> Iterator[Piece]:
            if not self.ids:
                yield Piece(ALL, mark, listing.rows)
                return
            timed = zip_longest(listing.partitions(), listing.minutes)
            for (first, last, rows, own_mark), minute in timed:
                span = Span(self.ids.span(first).start, self.ids.span(last).end)
                if not span.is_all_time:
                    piece = self._piece(span, mark and own_mark, rows, first == last)
                    yield replace(piece, written=[Load(minute * 60, rows)]) if minute else piece
                elif rows and not self.resource.buffered_since:  # else the buffer stands for it
                    yield from self._strays(mark and own_mark, rows)
            if lasting:
                yield Piece(Span(self.judged), mark)

        def uncounted() -> Iterator[Piece]:
            return (Piece(piece.span, piece.fingerprint) for piece in pieces())

        times = [*map(from_millis, listing.writes[-1:]), self.resource.buffered_since]
        loaded = max(filter(None, times), default=None)
        return self._stored(pieces if trusted else uncounted, mark, loaded)

    def assumed(self) -> Layout:
        """As if every expected partition were loaded."""
        ids, mark = self.ids, self.resource.version

        def pieces() -> Iterator[Piece]:
            if not ids:
                yield Piece(ALL, mark, 1)
                return
            for span in self._spans:
                last = ids.span(ids.id_at(span.end - timedelta.resolution) or "?")
                fits = last.end == span.end and span.contains(last)
                newest = self._piece(last, mark, 1, single=True).newest
                yield Piece(span, mark, 1, newest) if fits else Piece(span, mark)

        return self._stored(pieces, mark, None)

    def _strays(self, mark: str | None, rows: int) -> list[Piece]:
        """Rows in no partition are out of range, or were lately streamed: they are not history."""
        if self.ids and isinstance(self.ids.unit, range):
            return [Piece(ALL, mark, rows)]
        return [Piece(Span(end=_FIRST_PARTITION), mark), Piece(Span(self.judged), mark)]

    def _piece(self, span: Span, mark: str | None, rows: int, single: bool) -> Piece:
        assert self.ids and self.table.partition
        newest = self.ids.newest(span) if single and span.start != BEGINNING else None
        return Piece(span, mark, rows, newest and {self.table.partition.time.columns: newest})

    def _stored(
        self, pieces: Callable[[], Iterator[Piece]], mark: str | None, loaded: datetime | None
    ) -> Layout:
        buffered = self.resource.buffered_since

        def with_buffer() -> Iterator[Piece]:
            assert buffered
            for piece in pieces():
                if piece.span.end > self.judged:  # only a query sees the buffer's rows
                    piece = Piece(piece.span, piece.fingerprint if piece.rows else None)
                yield piece
            yield Piece(Span(buffered - _STREAMING_DELAY) if self.ids else ALL)

        layout = self._layout(
            _LazyPieces(with_buffer if buffered else pieces), None if buffered else mark
        )
        facts = Facts(self.resource.schema, loaded, streamed=bool(buffered))
        return replace(layout, facts=facts, listing_bytes=LEAST_BILLED)

    def _layout(self, pieces: Sequence[Piece], mark: str | None) -> BigQueryLayout:
        resource, scheme = self.resource, self.resource.scheme
        stored_by = scheme.setting if scheme else {}
        return BigQueryLayout(
            resource.path.sql,
            Facts(resource.schema),
            pieces,
            condition=self._condition,
            sliceable=not scheme or scheme.field.kind in (Kind.INSTANT, Kind.WALL_TIME),
            expiry=resource.expiry,
            size=resource.rows if resource.type == "TABLE" else None,
            kind=_KINDS.get(resource.type),
            partition=wildcards.partition_setting(resource) or stored_by,
            always_billed=resource.type in ("VIEW", "WILDCARD", "EXTERNAL") or resource.upserted,
            cost_warning=_MERGE_WARNING if resource.upserted else None,
            buffered_rows=self._buffered_rows,
            resource=resource,
            judged=self.judged,
            mark=mark,
        )

    def _buffered_rows(self, spans: Sequence[Span]) -> str | None:
        """A buffered row's ingestion time is NULL. It is read as that of the buffer's oldest."""
        since, scheme, ids = self.resource.buffered_since, self.resource.scheme, self.ids
        if not (since and scheme and scheme.field.hidden and ids) or spans[0].is_all_time:
            return None
        if spans[-1].end <= ids.span(ids.id_at(since)).start:
            return None
        table_sql = TableSql.of(self.table, BigQuerySource.dialect, self.resource.schema, None)
        within = terms.render(table_sql.partitions().within(spans), BigQuerySource.dialect)
        return scheme.with_buffer_dated(self.resource.path.sql, within, since)

    @property
    def _condition(self) -> Condition | None:
        scheme = self.resource.scheme
        if scheme and scheme.field.hidden and self.table.kind == "live" and not self.ids:
            return scheme.ingested_later
        return scheme.any_row if scheme and scheme.needs_filter else None

    @cached_property
    def _over(self) -> set[Extent]:
        calendar = self.table.calendar
        return {m.over for check in self.table.checks for m in check.measures(calendar)}

    @property
    def _spans(self) -> Sequence[Span]:
        """The partitions that checks look at."""
        history = self.due_partitions.history_spans if Extent.HISTORY in self._over else ()
        return history or self.due_partitions.recent[:-1] or [Span(self.judged, self.at)]


class _LazyPieces(Sequence[Piece]):
    """Pieces that are built when first used, which on an idle pass is never."""

    def __init__(self, build: Callable[[], Iterator[Piece]]) -> None:
        self._build = build

    @cached_property
    def _pieces(self) -> list[Piece]:
        return list(self._build())

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, index: Any) -> Any:
        return self._pieces[index]
