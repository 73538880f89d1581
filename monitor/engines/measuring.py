"""Measures scans with one statement. If that is rejected, finds the measures at fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tablewatch.checks.periods import ALL
from tablewatch.monitor.engines.engine import Engine, Row
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql.branches import Branch
from tablewatch.monitor.sql.measures.orphans import with_lookup
from tablewatch.monitor.sql.shared_statement import SharedStatement
from tablewatch.monitor.sql.statement import Statement

Execute = Callable[[str, Cost, Sequence[Scan]], Sequence[Row]]
"""Runs the statement that measures some scans, and adds its bill to the cost."""
_Job = dict[ScanResult, Scan]
"""The scans that share a statement, by the result that each adds to."""

_MOST_PADDING = 32
"""NULLs in each of a listing's many rows. With more, the listing gets a statement of its own."""


def statement_for(engine: Engine[Any], *scans: Scan) -> Statement:
    parts = (
        (_joined(engine, branch, scan), engine.relation(scan.layout, branch.spans))
        for scan in scans
        for branch in scan.branches()
    )
    statement_type = SharedStatement if engine.in_process else Statement
    return statement_type(parts, engine.source.dialect)


def read_scans(
    engine: Engine[Any], scans: Sequence[Scan], execute: Execute | None = None
) -> list[ScanResult]:
    """A result for each scan. The first has the whole statement's bill."""
    execute = execute or (lambda sql, cost, scans: engine.execute(sql, cost, scans[0].at))
    results = [ScanResult() for _ in scans]
    for job in _listings_apart(dict(zip(results, scans, strict=True))):
        _read(engine, job, execute)
    return results


def _read(engine: Engine[Any], job: _Job, execute: Execute) -> None:
    scans = list(job.values())
    try:
        statement = statement_for(engine, *scans)
        cost = next(iter(job)).cost
        rows = [row for sql in statement.runs() for row in execute(sql, cost, scans)]
    except SourceError as error:
        if isinstance(error, BadQuery) and (parts := _split(job)):
            for part in parts:
                _read(engine, part, execute)
        else:
            for result, scan in job.items():
                result.add(ScanResult.failed(scan, error))
        return
    found = iter(statement.read(rows))
    for result, scan in job.items():
        result.cost.queries += 1
        for branch in scan.branches():
            result.take(branch, next(found), scan.layout)


def _joined(engine: Engine[Any], branch: Branch, scan: Scan) -> Branch:
    """The branch with the other table that it reads, if any, written in."""
    if not scan.lookups or not (lookup := scan.lookups.get(branch.measures[0])):
        return branch
    relation = engine.relation(lookup.layout, [ALL])
    return replace(branch, sql=with_lookup(branch.sql, lookup.sql, relation))


def _listings_apart(job: _Job) -> list[_Job]:
    branches = [branch for scan in job.values() for branch in scan.branches()]
    listed = {measure for branch in branches if branch.is_listing for measure in branch.measures}
    if not listed or all(b.is_listing or len(b.types) <= _MOST_PADDING for b in branches):
        return [job]
    others, listings = {}, {}
    for result, scan in job.items():
        if needs := {m: spans for m, spans in scan.needs.items() if m not in listed}:
            others[result] = scan.part(needs)
        if needs := {m: spans for m, spans in scan.needs.items() if m in listed}:
            listings[result] = scan.part(needs)
    return [others, listings]


def _split(job: _Job) -> list[_Job]:
    """Each table alone, or else the halves of the one table's measures."""
    if len(job) > 1:
        return [{result: scan} for result, scan in job.items()]
    [(result, scan)] = job.items()
    needs = list(scan.needs.items())
    middle = len(needs) // 2
    halves = (needs[:middle], needs[middle:]) if middle else ()
    return [{result: scan.part(dict(half))} for half in halves]
