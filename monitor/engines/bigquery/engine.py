"""The BigQuery engine: every query is priced by a free dry run before it may run."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import Any, NamedTuple, cast

from tablewatch.checks.measures import Measure
from tablewatch.checks.periods import Span
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.backoff import TimeoutBackoff
from tablewatch.monitor.engines.bigquery import catalog
from tablewatch.monitor.engines.bigquery.api import Api
from tablewatch.monitor.engines.bigquery.batch import Listed, MetadataBatch
from tablewatch.monitor.engines.bigquery.billing import BigQueryBilling
from tablewatch.monitor.engines.bigquery.layouts import (
    BigQueryLayout,
    LayoutBuilder,
    layout_of,
    reads_only_its_table,
)
from tablewatch.monitor.engines.bigquery.listing import ListingCache, Wanted
from tablewatch.monitor.engines.bigquery.path import TablePath
from tablewatch.monitor.engines.bigquery.reasons import Denied
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.engine import Advance, Costs, Engine, Layouts, Row
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.measuring import read_scans, statement_for
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.spending import OverCap, Spending, clock
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.model.runs import Cost

_SMALL_BYTES = 2**30
_MOST_TABLES_PER_JOB = 20
_MOST_CHARACTERS = 200_000  # BigQuery takes a million


class PricedScan(NamedTuple):
    """A scan that fits the caps, with its estimate and the length of its SQL."""

    scan: Scan
    estimate: int
    characters: int
    open_ended: bool


class BigQueryEngine(Engine[BigQuerySource], ShowsViews):
    """The engine for a BigQuery project, which holds every query to the source's caps."""

    billing: BigQueryBilling

    def __init__(self, source: BigQuerySource, state: EngineState) -> None:
        super().__init__(source, state)
        self._api = Api(source)
        self.billing = BigQueryBilling(source, self._api, Spending(source.tariff, state, clock))
        self._open_ended = threading.Lock()
        """Held by the one job whose dry run knows too little, as it ties up a whole query's cap."""

    def names(self, glob: str = "*") -> list[str]:
        return catalog.table_names(self._api, self.state, self.source.project, glob)

    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        if costs is None:
            return self._batch(tables, at).free(LayoutBuilder.unlisted)

        def list_partitions(wanted: Wanted, payers: dict[TablePath, str]) -> Listed:
            return ListingCache(self._api, self.state).get(
                wanted,
                lambda sql, cost: self.billing.query(sql, cost, at),
                {path: costs[name] for path, name in payers.items()},
            )

        return self._batch(tables, at).full(self.state, list_partitions)

    def forecast(self, tables: Sequence[Table], at: datetime) -> Layouts:
        return self._batch(tables, at).free(LayoutBuilder.assumed)

    @property
    def database(self) -> str:
        return self.source.project

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        paths = {TablePath.parse(view, self.source.project): view for view in views}
        return {
            paths[path]: found.query
            for path, found in catalog.resources(self._api, paths).items()
            if not isinstance(found, SourceError) and found.query
        }

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        return cast(BigQueryLayout, layout).buffered_rows(spans) or layout.relation

    def execute(self, sql: str, cost: Cost, at: datetime) -> Sequence[Row]:
        return [tuple(row) for row in self.billing.query(sql, cost, at)]

    def cancel(self) -> None:
        self._api.cancel()

    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        """Small tables share a job. The bill is the same, but a job has a fixed overhead."""
        backoff = TimeoutBackoff(self.state, self.source.timeout, scans, clock)
        spent = self.billing.spending.spent()

        def admit(scan: Scan) -> tuple[PricedScan | None, ScanResult]:
            backoff.enforce(scan)
            return self._admit(scan, spent)

        def run(job: tuple[PricedScan, ...]) -> list[ScanResult]:
            with self._open_ended if job[0].open_ended else nullcontext():
                found = self._run(job)
            for priced, result in zip(job, found, strict=True):
                backoff.record(priced.scan, result)
            advance(len(job))
            return found

        results: dict[Scan, ScanResult] = {}
        admitted: dict[PricedScan, ScanResult] = {}
        for scan, answer in self._api.each(admit, scans).items():
            if isinstance(answer, SourceError):
                answer = None, ScanResult.failed(scan, answer)
            priced, results[scan] = answer
            if priced:
                admitted[priced] = results[scan]
        advance(len(scans) - len(admitted))
        for job, found in self._api.each(run, self._jobs(list(admitted))).items():
            if isinstance(found, SourceError):
                found = [ScanResult.failed(priced.scan, found) for priced in job]
            for priced, result in zip(job, found, strict=True):
                admitted[priced].add(result)
        return [results[scan] for scan in scans]

    def _batch(self, tables: Sequence[Table], at: datetime) -> MetadataBatch:
        return MetadataBatch(self._api, self.source.project, tables, at)

    def _admit(self, scan: Scan, spent: int) -> tuple[PricedScan | None, ScanResult]:
        """The scan, less the measures that are rejected or do not fit the caps, and why."""
        refused = ScanResult()
        try:
            return self._price(scan, spent), refused
        except BadQuery:
            if len(scan.needs) == 1:
                raise
        alone: dict[Measure[Any], int] = {}
        for measure, spans in scan.needs.items():
            try:
                alone[measure] = self._price(scan.part({measure: spans}), spent).estimate
            except BadQuery as error:
                refused.errors[measure] = error
        admitted = None
        for measure in sorted(alone, key=alone.__getitem__):
            needs = {**(admitted.scan.needs if admitted else {}), measure: scan.needs[measure]}
            try:
                admitted = self._price(scan.part(needs), spent)
            except BadQuery as error:
                refused.errors[measure] = error
        return admitted, refused

    def _price(self, scan: Scan, spent: int) -> PricedScan:
        sql = statement_for(self, scan).sql()
        resource = layout_of(scan).resource
        try:
            estimate = self.billing.dry_run(sql, scan.at)
        except Denied as error:
            if resource.type != "VIEW":
                raise
            raise Denied(f"{error} that the view reads, or authorize the view there") from None
        if refusal := self.source.tariff.refusal(estimate.bytes, spent):
            raise OverCap(refusal + _advice(scan))
        open_ended = estimate.open_ended or resource.type == "EXTERNAL"
        return PricedScan(scan, estimate.bytes, len(sql), open_ended)

    def _jobs(self, admitted: Sequence[PricedScan]) -> Iterator[tuple[PricedScan, ...]]:
        """A view or a user's query can be slow at any size, so it holds up no other table."""
        filling: dict[str, list[PricedScan]] = defaultdict(list)
        for priced in admitted:
            resource = layout_of(priced.scan).resource
            is_small = priced.estimate <= _SMALL_BYTES and not priced.open_ended
            if not is_small or resource.upserted or not reads_only_its_table(priced.scan):
                yield (priced,)
                continue
            job = filling[resource.location]
            if job and (
                len(job) == _MOST_TABLES_PER_JOB
                or sum(each.characters for each in (*job, priced)) > _MOST_CHARACTERS
                or sum(each.estimate for each in (*job, priced)) > self.source.max_bytes_per_query
            ):
                yield tuple(job)
                job.clear()
            job.append(priced)
        yield from map(tuple, filling.values())

    def _run(self, job: Sequence[PricedScan]) -> list[ScanResult]:
        """The tables share the bill in proportion to their estimates."""

        def execute(sql: str, cost: Cost, scans: Sequence[Scan]) -> list[Row]:
            return [tuple(row) for row in self.billing.query(sql, cost, scans[0].at, scans)]

        results = read_scans(self, [priced.scan for priced in job], execute)
        bill = sum(result.cost.bytes_billed for result in results)
        weight = sum(priced.estimate for priced in job)
        for priced, result in zip(job, results, strict=True):
            result.cost.bytes_billed = share = bill * priced.estimate // weight
            bill, weight = bill - share, weight - priced.estimate
        return results


def _advice(scan: Scan) -> str:
    """Why an estimate may be higher than people expect."""
    resource = layout_of(scan).resource
    if resource.upserted:
        return "; a query that merges change data capture reads the whole table"
    if resource.scheme and not resource.scheme.ids_for(scan.table):
        column = resource.scheme.field.name
        return f'; only {column} prunes this table, so name it in "partition" or "where"'
    advice = ""
    if resource.clustered or resource.type == "VIEW":
        advice += "; BigQuery tests the cap against whole partitions, although clustering can"
        advice += " make the real bill far smaller"
    if (most := max(map(len, scan.needs.values()))) > 2:
        advice += f'; it reads {most} partitions at once, which "lookback" and, for row_count,'
        advice += ' "min" can reduce'
    return advice
