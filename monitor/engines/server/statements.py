"""Runs a pass's statements on a server, several at a time, but none that is sure to fail."""

from collections.abc import Callable, Sequence
from typing import Any

from tablewatch.monitor.engines.engine import Advance, Engine
from tablewatch.monitor.engines.parallel import side_by_side
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.server.driver import is_lost
from tablewatch.monitor.model.errors import BadQuery, SourceError


def run_statements(
    engine: Engine[Any],
    statements: Sequence[list[list[Scan]]],
    read: Callable[[Engine[Any], Sequence[Scan]], list[ScanResult]],
    advance: Advance,
) -> list[ScanResult]:
    """A result for each table. `statements` has, for each, the scans of each of its statements."""
    jobs = [(table, scans) for table, own in enumerate(statements) for scans in own]
    outages: list[SourceError] = []
    halted: dict[int, SourceError] = {}

    def run(job: tuple[int, list[Scan]]) -> ScanResult:
        table, scans = job
        if known := (outages[0] if outages else halted.get(table)):
            found = [ScanResult.failed(scan, known) for scan in scans]
        else:
            found = read(engine, scans)
        result = ScanResult()
        result.add(*found)
        result.cost.queries = max(each.cost.queries for each in found)  # the scans shared them
        for error in result.errors.values():
            if is_lost(error):
                outages.append(error)
            elif not isinstance(error, BadQuery):  # the table's other statements would fail too
                halted[table] = error
        advance(1 / len(statements[table]))
        return result

    results = [ScanResult() for _ in statements]
    done = side_by_side(run, jobs, engine.source.concurrency, engine.cancel)
    for (table, _), result in zip(jobs, done, strict=True):
        results[table].add(result)
    return results
