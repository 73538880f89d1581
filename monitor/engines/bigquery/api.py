"""The calls to BigQuery."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import google.auth
from google.api_core.exceptions import GoogleAPIError
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery
from requests import RequestException
from requests.adapters import HTTPAdapter

from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.engines.bigquery.path import TablePath
from tablewatch.monitor.engines.bigquery.reasons import explain, is_transient, reason_of
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.parallel import side_by_side, stop_when_unreachable
from tablewatch.monitor.model.errors import SourceError, Unreachable

T = TypeVar("T")
R = TypeVar("R")

LEAST_BILLED = 10 * 2**20
"""For each table that a query refers to."""
_WORKERS = 8
_CALL_SECONDS = 30
_CANCEL_SECONDS = 5
_FIRST_RETRY_SECONDS = 0.5
_PAGE = 1_000
_PACED_SECONDS = 1 / 80  # the quota is 100 calls a second, for each user and method
_SCOPES = (*bigquery.Client.SCOPE, "https://www.googleapis.com/auth/drive.readonly")
"""A table that is kept in Google Sheets needs the second."""
_FAILURES = (GoogleAPIError, GoogleAuthError, RequestException)


class ListedTable(NamedTuple):
    """What `tables.list` says about a table."""

    table: str
    created: int
    type: str
    storage: str
    """Equal for tables that are partitioned and clustered alike."""

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> "ListedTable":
        by_time = raw.get("timePartitioning", {})
        storage = [by_time.get("type"), by_time.get("field")]
        storage += [raw.get("rangePartitioning"), raw.get("clustering")]
        name, created = raw["tableReference"]["tableId"], int(raw.get("creationTime", 0))
        return cls(name, created, raw.get("type", "TABLE"), json.dumps(storage, sort_keys=True))


class Estimate(NamedTuple):
    """What a dry run says about a statement's bill."""

    bytes: int
    open_ended: bool = False
    """Whether the bill may be higher, as on an external table or under row-level security."""
    tables: tuple[TablePath, ...] = ()


class Api:
    """A client for one source. Each call has a deadline, and raises only `SourceError`."""

    def __init__(self, source: BigQuerySource) -> None:
        self._source = source
        self._seconds = min(source.timeout.total_seconds(), _CALL_SECONDS)
        self._retry = Retry(
            lambda error: is_transient(error) and not self._cancelled.is_set(),
            _FIRST_RETRY_SECONDS,
            maximum=8,
            timeout=self._seconds,
            on_error=self._note_rate_limit,
        )
        self._call_limits: dict[str, Any] = {"retry": self._retry, "timeout": self._seconds}
        self._lock = threading.Lock()
        self._client: bigquery.Client | None = None
        self._refusal: tuple[str, float] | None = None
        """Why there is no client, and until when to go by that."""
        self._running: dict[str, bigquery.QueryJob] = {}
        self._cancelled = threading.Event()
        self._next_get: float | None = None
        """When `tables.get` may next be called. None until BigQuery has complained of the rate."""

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> dict[T, R | SourceError]:
        """Works on items side by side, and gives up on the rest once the source is clearly away."""
        distinct = list(dict.fromkeys(items))
        attempt = stop_when_unreachable(work, tries=_WORKERS)
        results = side_by_side(attempt, distinct, _WORKERS, self.cancel)
        return dict(zip(distinct, results, strict=True))

    def datasets(self, project: str) -> tuple[list[str], list[str]]:
        """The datasets, and the locations that could not be asked for theirs."""
        found: list[str] = []
        away: list[str] = []
        with self._call() as client:
            for page in client.list_datasets(project, page_size=_PAGE, **self._call_limits).pages:
                found += (dataset.dataset_id for dataset in page)
                away += page.raw_page.get("unreachable", ())
        return found, away

    def tables(self, project: str, dataset: str) -> list[ListedTable]:
        with self._call() as client:
            reference = bigquery.DatasetReference(project, dataset)
            found = client.list_tables(reference, page_size=_PAGE, **self._call_limits)
            return [ListedTable.parse(table.to_api_repr()) for table in found]

    def resource(self, path: TablePath) -> dict[str, Any]:
        self._pace()
        with self._call() as client:
            dataset = bigquery.DatasetReference(path.project, path.dataset)
            return client.get_table(dataset.table(path.table), **self._call_limits).to_api_repr()

    def estimate(self, sql: str) -> Estimate:
        with self._call() as client:
            job = self._start(client, sql, dry_run=True)
        tables = tuple(
            TablePath(t.project, t.dataset_id, t.table_id) for t in job.referenced_tables
        )
        statistics = job._properties.get("statistics", {}).get("query", {})  # has no accessor
        hidden = job.total_bytes_processed is None
        rough = statistics.get("totalBytesProcessedAccuracy") in ("LOWER_BOUND", "UNKNOWN")
        least = LEAST_BILLED * max(len(tables), 1)
        return Estimate(max(job.total_bytes_processed or 0, least), hidden or rough, tables)

    def run(
        self, sql: str, most_bytes: int, on_bill: Callable[[int | None], None]
    ) -> list[bigquery.Row]:
        """`on_bill` hears each job's bill, even if its rows get lost; None if it is not known."""
        timeout = self._source.timeout.total_seconds()
        deadline = time.monotonic() + timeout

        def attempt(client: bigquery.Client) -> list[bigquery.Row]:
            limits = {"maximum_bytes_billed": most_bytes, "job_timeout_ms": int(timeout * 1_000)}
            with self._call():
                job = self._start(client, sql, **limits)
            billed = None
            try:
                self._wait(job, deadline)
                billed = job.total_bytes_billed
                if billed is None and job.error_result:
                    billed = 0  # a query that fails is free
            finally:
                on_bill(billed)
            return list(job.result(job_retry=None, **self._call_limits))

        with self._call(read_rows=True) as client:
            rows: list[bigquery.Row] = self._retry(attempt)(client)
            return rows

    def cancel(self) -> None:
        self._cancelled.set()
        for job in list(self._running.values()):
            _stop(job)

    def _note_rate_limit(self, error: Exception) -> None:
        if reason_of(error) == "rateLimitExceeded" and "/tables/" in str(error):
            self._next_get = self._next_get or time.monotonic()

    def _pace(self) -> None:
        if self._next_get is not None:
            with self._lock:
                turn = max(self._next_get, time.monotonic())
                self._next_get = turn + _PACED_SECONDS
            self._cancelled.wait(turn - time.monotonic())

    def _start(self, client: bigquery.Client, sql: str, **settings: Any) -> bigquery.QueryJob:
        labels = {"app": "tablewatch", **self._source.labels}
        config = bigquery.QueryJobConfig(use_query_cache=False, labels=labels, **settings)
        return client.query(
            sql, config, job_id_prefix="tablewatch_", job_retry=None, **self._call_limits
        )

    def _wait(self, job: bigquery.QueryJob, deadline: float) -> None:
        """A job that is left, for whatever reason, would run on and be billed."""
        self._running[job.job_id] = job
        pause = 0.05
        try:
            while job.state != "DONE" and time.monotonic() < deadline:
                if self._cancelled.wait(pause):
                    raise SourceError("the query was cancelled")
                job.reload(**self._call_limits)
                pause = min(pause * 1.5, 2)
        finally:
            del self._running[job.job_id]
            if job.state != "DONE":
                _stop(job)
        failure = job.error_result or {}
        reason = failure.get("reason", "")
        # A complaint about a row may quote any words.
        said = "" if reason.startswith("invalid") else failure.get("message", "")
        late = reason == "timeout" or "timed out" in said
        if job.state != "DONE" or late:
            raise TimedOut(self._source.timeout_message)

    @contextmanager
    def _call(self, read_rows: bool = False) -> Iterator[bigquery.Client]:
        if self._cancelled.is_set():
            raise Unreachable("the query was cancelled")
        try:
            yield self._connected()
        except _FAILURES as error:
            raise explain(error, read_rows) from None

    def _connected(self) -> bigquery.Client:
        """Finding no credentials takes many seconds, so the other tables do not look again."""
        with self._lock:
            if self._refusal and time.monotonic() < self._refusal[1]:
                raise Unreachable(self._refusal[0])
            try:
                self._client = self._client or _connect(self._source)
            except GoogleAuthError as error:
                self._refusal = str(explain(error, False)), time.monotonic() + self._seconds
                raise
            return self._client


def _connect(source: BigQuerySource) -> bigquery.Client:
    credentials = (
        AnonymousCredentials()  # type: ignore[no-untyped-call]
        if source.anonymous
        else google.auth.default(_SCOPES)[0]
    )
    session = AuthorizedSession(credentials)  # type: ignore[no-untyped-call]
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=_WORKERS * (source.concurrency + 1)))
    return bigquery.Client(
        source.billing_project or source.project,
        credentials,
        session,
        location=source.location,
        client_options={"api_endpoint": source.endpoint},
    )


def _stop(job: bigquery.QueryJob) -> None:
    with suppress(*_FAILURES):  # the job has its own timeout, which BigQuery enforces
        job.cancel(retry=None, timeout=_CANCEL_SECONDS)
