"""Measures small tables several to a statement, and leaves a large one's keys to `large_keys`."""

from collections.abc import Sequence
from itertools import chain
from math import ceil
from typing import Any

from tablewatch.checks.causes.measures import Differences
from tablewatch.checks.measures import Repeats
from tablewatch.monitor.engines.embedded.engine import EmbeddedEngine
from tablewatch.monitor.engines.embedded.large_keys import measure_large
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.engines.measuring import read_scans
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.screening import read_screened

_SMALL_ROWS = 400_000
_ROWS_PER_STATEMENT = 150_000
"""Of small tables. More would not fit the processor's cache."""
_MOST_TABLES_PER_STATEMENT = 50
_FEW_TABLES = 4
_FEW_SPANS = 8


def measure_in_batches(
    engine: EmbeddedEngine[Any], scans: Sequence[Scan], advance: Advance
) -> list[ScanResult]:
    sizes = {scan: _size(scan) for scan in scans if _is_small(scan)}
    share = max(ceil(len(sizes) / engine.limits.threads), _FEW_TABLES)  # so that no core is idle
    batches = list(packed(sizes, _ROWS_PER_STATEMENT, min(share, _MOST_TABLES_PER_STATEMENT)))

    def read(batch: list[Scan]) -> dict[Scan, ScanResult]:
        # One batch is too little work for a second statement to pay.
        found = read_screened(engine, batch) if len(batches) > 1 else read_scans(engine, batch)
        advance(len(batch))
        return dict(zip(batch, found, strict=True))

    results: dict[Scan, ScanResult] = {}
    for lean in (True, False):
        chosen = [batch for batch in batches if all(map(_streams, batch)) is lean]
        for found in engine.spread(read, chosen, lean):
            results |= found
    for scan in scans:
        if scan not in results:
            results[scan] = measure_large(engine, scan, advance)
    return [results[scan] for scan in scans]


def _is_small(scan: Scan) -> bool:
    keyed = any(isinstance(measure, Repeats | Differences) for measure in scan.needs)
    return not keyed or (scan.layout.size is not None and scan.layout.size <= _SMALL_ROWS)


def _size(scan: Scan) -> int:
    """About how many rows it reads, which for one new partition is far less than the table."""
    if scan.layout.size is None:
        return _SMALL_ROWS
    spans = set(chain.from_iterable(scan.needs.values()))
    if len(spans) > _FEW_SPANS:
        return scan.layout.size
    rows = [piece.rows for span in spans for piece in scan.layout.touching(span)]
    return scan.layout.size if None in rows else min(scan.layout.size, sum(filter(None, rows)))


def _streams(scan: Scan) -> bool:
    """A view, or a user's query, may join and sort."""
    queried = any(measure.is_query for measure in scan.needs)
    return scan.layout.size is not None and not queried
