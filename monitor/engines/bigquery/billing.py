"""Runs BigQuery's queries within the source's caps, and counts what each one cost."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain

from google.cloud import bigquery

from tablewatch.monitor.engines.bigquery import catalog
from tablewatch.monitor.engines.bigquery.api import LEAST_BILLED, Api, Estimate
from tablewatch.monitor.engines.bigquery.layouts import layout_of, reads_only_its_table
from tablewatch.monitor.engines.bigquery.resource import TableResource
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.billing import Billing
from tablewatch.monitor.engines.scan import Scan
from tablewatch.monitor.engines.spending import Spending
from tablewatch.monitor.model.budget import Budget
from tablewatch.monitor.model.runs import Cost


class BigQueryBilling(Billing):
    """The bill of a project that charges for the bytes that each query reads."""

    def __init__(self, source: BigQuerySource, api: Api, spending: Spending) -> None:
        self._source, self._api, self.spending = source, api, spending
        self.dry_run = lru_cache(maxsize=256)(lambda sql, at: api.estimate(sql))
        """A statement's estimate, which is asked for once in the pass at `at`."""

    def budget(self) -> Budget:
        return self.spending.budget()

    def estimate(self, sql: str) -> int:
        return self._api.estimate(sql).bytes

    def query(
        self, sql: str, cost: Cost, at: datetime, scans: Sequence[Scan] = ()
    ) -> list[bigquery.Row]:
        estimate = self.dry_run(sql, at)
        with self.spending.allow(estimate.bytes, estimate.open_ended) as allowance:

            def on_bill(billed: int | None) -> None:
                if billed is None:  # it is hidden, or the job was cancelled and may be billed
                    billed = min(self._worst_bill(estimate, scans), allowance.limit)
                allowance.billed += billed
                cost.bytes_billed += billed

            return self._api.run(sql, allowance.limit, on_bill)

    def _worst_bill(self, estimate: Estimate, scans: Sequence[Scan]) -> int:
        """The most that a job is likely to have cost, from the size of what it read."""
        if not estimate.open_ended:
            return estimate.bytes
        if scans and all(map(reads_only_its_table, scans)):
            sizes = [layout_of(s).stored_bytes(chain(*s.needs.values())) for s in scans]
        else:
            found = catalog.resources(self._api, estimate.tables).values()
            sizes = [
                r.bytes for r in found if isinstance(r, TableResource) and r.type != "EXTERNAL"
            ]
            if not sizes or len(sizes) < len(found):
                return self._source.max_bytes_per_query
        return sum(max(size, LEAST_BILLED) for size in sizes)
