"""Takes the newest times of large files from their footers.

DuckDB answers `max` from a file's statistics where those are exact, but only when asked about that
file alone. Whatever this cannot settle is left for the scan.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from tablewatch.checks.measures import Cells, Newest
from tablewatch.checks.periods import Span
from tablewatch.checks.schema import TIMES, Field
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.parquet.storage import File, Storage
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.model.errors import BadQuery
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.dialects.duckdb import identifier, quoted
from tablewatch.monitor.sql.measures.newest import NewestSql

Fetch = Callable[[str], Sequence[Row]]

_LEAST_BYTES = 1_000_000
"""In the average file. Reading a smaller one's column is quicker than asking about it alone."""
_MOST_FILES = 500
"""In one statement."""


def skim(scan: Scan, unfit: Collection[str], storage: Storage, fetch: Fetch) -> ScanResult:
    """Measures what it can. `unfit` are the columns that folders give, or that files differ in."""
    result = ScanResult()
    for measure in Newest.among(scan.needs):
        if (column := _time_column(scan, measure)) and column.name.lower() not in unfit:
            files = dict(_large_files(scan, scan.needs[measure]))
            for spans in packed({span: len(files[span]) for span in files}, _MOST_FILES):
                with suppress(BadQuery):  # a file lacks the column, or is half-written
                    patterns = {span: list(map(storage.pattern, files[span])) for span in spans}
                    found = _newest(scan, measure, column, patterns, fetch)
                    result.cells.setdefault(measure, {}).update(found)
                    result.touched.update(span for span in found if found[span][0] is not None)
                    result.cost.queries += 1
    return result


def _time_column(scan: Scan, measure: Newest) -> Field | None:
    if measure.filters or not NewestSql(measure, scan.table_sql, scan.at).follows_from_greatest:
        return None
    field, *nested = scan.table_sql.schema.find(measure.time.columns[0])
    return field if field.kind in TIMES and not nested else None


def _large_files(scan: Scan, spans: Sequence[Span]) -> Iterator[tuple[Span, list[File]]]:
    """The spans that hold whole, large files, and few enough for one statement."""
    for span in spans:
        pieces = scan.layout.touching(span)
        files = [each.file for piece in pieces for each in piece.files]
        is_large = sum(file.size for file in files) > _LEAST_BYTES * len(files)
        if is_large and len(files) <= _MOST_FILES and all(span.contains(p.span) for p in pieces):
            yield span, files


def _newest(
    scan: Scan,
    measure: Newest,
    column: Field,
    patterns: dict[Span, list[str]],
    fetch: Fetch,
) -> dict[Span, Cells]:
    """Measures each file's greatest value in place of its rows. That cannot count future rows."""
    dialect, spans = scan.table_sql.dialect, list(patterns)
    name = identifier(column.name)
    # COALESCE refuses a file that has the time as text, whose greatest need not be the newest.
    value = f"CAST(coalesce(max({name}), CAST(NULL AS {column.type})) AS {column.type})"
    greatest = " UNION ALL ".join(
        f"SELECT {number} AS tablewatch_span, {value} AS {name}"
        f" FROM read_parquet({quoted(pattern)}, hive_partitioning = false)"
        for number, span in enumerate(spans)
        for pattern in patterns[span]
    )
    newest = NewestSql(measure, scan.table_sql, scan.at)
    select = terms.render(
        exp.select("tablewatch_span", *(v.sql for v in newest.aggregates())), dialect
    )
    rows = fetch(f"{select} FROM ({greatest}) AS t GROUP BY 1")
    found = {spans[number]: newest.cells(values) for number, *values in rows}
    return {span: cells for span, cells in found.items() if not measure.read(cells).future_rows}
