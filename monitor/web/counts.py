"""A table's stored row counts, with the range that they were held to. No source is read."""

from collections.abc import Collection

from tablewatch.checks.check import Check
from tablewatch.checks.history import judge_history
from tablewatch.checks.learned import Point
from tablewatch.checks.periods import Span
from tablewatch.checks.results import Status
from tablewatch.checks.types.row_count import RowCount
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.runner.stored_counts import stored_counts
from tablewatch.monitor.store.database import Store

NO_LIMIT = 2**63
"""The high end of a range that has only a `min`."""


def counting_check(run: Run) -> Check | None:
    """The check whose counts are shown: the one with most at fault, or else the most general."""
    results = {result.check: result for result in run.results}

    def preference(check: Check) -> tuple[bool, int, bool, bool]:
        result = results[check.name]
        is_at_fault = result.status in (Status.FAIL, Status.WARN)
        faults = len(result.partitions) if is_at_fault else 0
        return not is_at_fault, -faults, bool(check.where), check.type != "row_count"

    return min(filter(_counts_whole_partitions, run.table.checks), key=preference, default=None)


def points_of(store: Store, run: Run, gaps: Collection[str]) -> list[Point]:
    """Oldest first. `gaps` are the partitions that have been accepted."""
    table, check = run.table, counting_check(run)
    if check is None:
        return []
    due_partitions = run.due_partitions
    stored = stored_counts(store, table, check, due_partitions)
    rows = {s: n for s, n in stored.rows.items() if s.label not in gaps}
    learns = isinstance(check, RowCount) and check.learns
    if table.partition:
        has_history = learns and not table.calendar.window
        judged = due_partitions.history_spans if has_history else due_partitions.spans
        rows |= _absent(run, check.name, [s for s in judged if s.label not in gaps], rows)
    if isinstance(check, RowCount) and learns:
        return judge_history(due_partitions, rows, stored.past, check.sensitivity, check.holidays)
    low, high = (check.min or 0, check.max) if isinstance(check, RowCount) else (1, None)
    return [
        Point(span.label or "now", rows[span], low, NO_LIMIT if high is None else high)
        for span in sorted(rows)
    ]


def _counts_whole_partitions(check: Check) -> bool:
    return check.by is None if isinstance(check, RowCount) else check.type == "zero_rows"


def _absent(run: Run, check: str, judged: list[Span], rows: dict[Span, int]) -> dict[Span, int]:
    """Nothing is stored for a partition that metadata showed absent. Unmeasured is not zero."""
    (result,) = (each for each in run.results if each.check == check)
    if result.status is Status.ERROR:
        return {}
    missing = {label for each in run.results for label in each.details.get("missing", ())}
    first = min(rows, default=None)  # what lies before it may have expired
    return {
        span: 0
        for span in judged
        if span.label in missing
        or (span not in rows and (span.label in result.partitions or (first and span > first)))
    }
