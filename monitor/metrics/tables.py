"""Each table's series, written straight to Prometheus's text format.

There are 300,000 of them at 10,000 tables. prometheus_client makes an object and a dict for
each sample, and takes several seconds over that many.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

from tablewatch.checks.results import Result
from tablewatch.checks.table import Table
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.metrics.catalogue import FAILED, STATUS_CODES, SUCCESS, Metric
from tablewatch.monitor.metrics.series import Sample
from tablewatch.monitor.metrics.totals import TableTotals
from tablewatch.monitor.model.status import DaemonStatus

# A table has at most 6 series, and 6 more for each check. Iceberg's upkeep takes the place of two
# that would say nothing: its check's value, and the table's bytes billed. Only a profile that
# has findings adds more.
_UPKEEP = {
    "small_files": catalogue.ICEBERG_SMALL_FILES,
    "delete_files": catalogue.ICEBERG_DELETE_FILES,
    "snapshots": catalogue.ICEBERG_SNAPSHOTS,
    "manifests": catalogue.ICEBERG_MANIFESTS,
}
_VALUES = {"row_count": catalogue.ROWS, "duplicates": catalogue.SURPLUS_ROWS}
_DETAILS = {
    "row_count": {"low": catalogue.ROWS_LOW, "high": catalogue.ROWS_HIGH},
    "freshness": {
        "newest": catalogue.NEWEST_DATA,
        "refreshed": catalogue.VIEW_REFRESH,
        "usual": catalogue.USUAL_ARRIVAL,
    },
    "zero_rows": {"missing": catalogue.MISSING_PARTITIONS, "empty": catalogue.EMPTY_PARTITIONS},
}
_NEVER_RAN = TableTotals()


def table_text(
    daemon: DaemonStatus, totals: Mapping[str, TableTotals]
) -> Iterator[bytes | bytearray]:
    text: defaultdict[Metric, bytearray] = defaultdict(bytearray)
    for table in daemon.tables.values():
        for metric, labels, value in _samples(
            table, daemon, totals.get(table.unique_name, _NEVER_RAN)
        ):
            text[metric] += (_template(metric) % (*labels, value)).encode()
    for metric, lines in text.items():
        yield f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.type}\n".encode()
        yield lines


@cache
def _template(metric: Metric) -> str:
    labels = ",".join(f'{label}="%s"' for label in metric.labels)
    return f"{metric.name}{{{labels}}} %s\n"


def _samples(table: Table, daemon: DaemonStatus, totals: TableTotals) -> Iterator[Sample]:
    """Label values come out escaped."""
    name, source = _escape(table.unique_name), _escape(table.source)
    tier = "none" if table.tier is None else str(table.tier)
    owner = _escape(",".join(table.owners)) or "none"
    yield catalogue.TABLE_INFO, (name, source, table.kind, tier, owner), 1
    for state in (SUCCESS, FAILED):
        yield catalogue.DAGRUN_FINISH.tablewatch, (name, state), totals.runs.get(state, 0)
    if totals.last_duration is not None:
        yield catalogue.DAGRUN_LAST_DURATION.tablewatch, (name,), round(totals.last_duration, 6)
    if success := daemon.last_success.get(table.unique_name):
        yield catalogue.LAST_SUCCESS, (name,), success.timestamp()

    run = daemon.runs.get(table.unique_name)
    results = {(result.check, result.type): result for result in run.results} if run else {}
    upkeep = None
    for check in table.checks:
        task = _escape(check.name)
        for state in (SUCCESS, FAILED):
            count = totals.checks.get((check.name, state), 0)
            yield catalogue.TI_FINISH.tablewatch, (name, task, check.type, state), count
        if result := results.get((check.name, check.type)):
            yield from _result_samples(result, name, task)
            if check.type == "iceberg_health":
                upkeep = result.details
    if upkeep:
        yield from ((metric, (name,), upkeep[key]) for key, metric in _UPKEEP.items())
    else:
        yield catalogue.BILLED, (name, source), totals.bytes_billed


def _result_samples(result: Result, table: str, check: str) -> Iterator[Sample]:
    if result.status in STATUS_CODES:
        yield catalogue.CHECK_STATUS, (table, check, result.type), STATUS_CODES[result.status]
    if result.value is not None:
        if result.type not in ("row_count", "iceberg_health"):
            yield catalogue.CHECK_VALUE, (table, check, result.type), result.value
        if result.type in _VALUES:
            yield _VALUES[result.type], (table, check), result.value
    for key, metric in _DETAILS.get(result.type, {}).items():
        if (detail := result.details.get(key)) is not None:
            yield metric, (table, check), _number(detail)
    if result.type == "profile" and (findings := result.details.get("findings")):
        yield from _finding_samples(findings, table, check)


def _finding_samples(findings: list[dict[str, Any]], table: str, check: str) -> Iterator[Sample]:
    """A finding's segment is a value from the rows, so it is never a label."""
    partitions = defaultdict(set)
    # The sort is stable, so each partition's likeliest cause stays first.
    for finding in sorted(findings, key=itemgetter("partition"), reverse=True):
        partitions[finding["column"], finding["metric"]].add(finding["partition"])
    for (column, metric), unusual in islice(partitions.items(), catalogue.MOST_FINDINGS):
        yield catalogue.COLUMN_FINDINGS, (table, check, _escape(column), metric), len(unusual)


def _number(detail: Any) -> float:
    """A detail is a time, a list of partitions or a number."""
    if isinstance(detail, str):
        return datetime.fromisoformat(detail).timestamp()
    return len(detail) if isinstance(detail, list | tuple) else float(detail)


def _escape(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
