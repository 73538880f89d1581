"""Screens the keys of a large table, a few partitions at a time, by sorting their hashes."""

from dataclasses import replace
from functools import partial
from typing import Any

from tablewatch.checks.causes.measures import Differences
from tablewatch.checks.measures import Cells, Measure, Repeats, Rows
from tablewatch.checks.periods import Span
from tablewatch.monitor.engines.embedded.engine import EmbeddedEngine
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.engines.measuring import read_scans
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.screening import hashed_key, read_screened
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.repeats import RepeatsSql
from tablewatch.monitor.sql.statement import Statement
from tablewatch.monitor.sql.table_sql import RELATION

_CHUNK_ROWS = 1_000_000
_MOST_COUNTED = 1_500_000
_MOST_SORTED = 32_000_000
"""Hashes in memory at once. A partition with more is grouped by the engine, which can spill."""
_SPANS_PER_CHUNK = 4_096
_MOST_LISTED_HASHES = 1_000
_GLIMPSE_ROWS = 100_000
_ROWS_PER_OPENING = 10_000
"""With fewer in the average file, opening it a second time costs more than sorting saves."""

Chunk = tuple[Span, ...]
Suspect = tuple[Repeats, Chunk]


def measure_large(engine: EmbeddedEngine[Any], scan: Scan, advance: Advance) -> ScanResult:
    files = sum(len(piece.files) for piece in scan.layout.pieces)
    if (scan.layout.size or 0) < files * _ROWS_PER_OPENING:
        result = _counting_hashes(engine, scan)
        advance(1)
        return result
    keyed = Repeats.among(scan.needs)
    narrowed = {
        comparison: cheaper
        for comparison in Differences.among(scan.needs)
        if (cheaper := engine.narrowings.applied_to(scan, comparison))
    }
    plain = {m: spans for m, spans in scan.needs.items() if m not in keyed and m not in narrowed}
    known = {measure: _counts_in_metadata(scan, measure) for measure in keyed}
    for measure in keyed:
        if not known[measure]:
            counter = _counter(measure)
            plain[counter] = tuple(sorted({*plain.get(counter, ()), *scan.needs[measure]}))
    result = ScanResult()
    if plain:
        lean = scan.layout.size is not None
        [[result]] = engine.spread(partial(read_scans, engine), [[scan.part(plain)]], lean)
    for comparison, cheaper in narrowed.items():
        read = partial(_read_as, engine, scan, comparison, cheaper)
        result.add(*engine.spread(read, [scan.needs[comparison]], lean=True))
    for measure in keyed:
        try:
            if error := result.errors.get(_counter(measure)):
                raise error
            found = known[measure] or result.cells[_counter(measure)]
            counts = {span: cells[0] for span, cells in found.items()}
            result.touched.update(span for span in scan.needs[measure] if counts.get(span))
            rows = {span: counts[span] for span in scan.needs[measure] if counts.get(span, 0) > 1}
            result.add(_repeats(engine, scan, measure, rows, lambda s: advance(s / len(keyed))))
        except SourceError as error:
            result.errors[measure] = error
    if not keyed:
        advance(1)
    return result


def _read_as(
    engine: EmbeddedEngine[Any],
    scan: Scan,
    measure: Measure[Any],
    cheaper: Measure[Any],
    spans: Chunk,
) -> ScanResult:
    """Takes a measure by way of another, which gives the same cells."""
    [found] = read_scans(engine, [scan.part({cheaper: spans})])
    if error := found.errors.get(cheaper):
        return replace(found, errors={measure: error})
    return replace(found, cells={measure: found.cells[cheaper]})


def _counter(measure: Repeats) -> Measure[int]:
    return Rows(over=measure.over, filters=measure.filters)


def _counts_in_metadata(scan: Scan, measure: Repeats) -> dict[Span, Cells]:
    """Each span's rows. Empty unless the layout knows them all exactly."""
    counts = {}
    for span in scan.needs[measure] if scan.layout.informative else ():
        if (cells := scan.layout.answer(_counter(measure), span, scan.at)) is None:
            return {}
        counts[span] = cells
    return counts


def _counting_hashes(engine: EmbeddedEngine[Any], scan: Scan) -> ScanResult:
    [[result]] = engine.spread(partial(read_screened, engine), [[scan]])
    return result


def _repeats(
    engine: EmbeddedEngine[Any],
    scan: Scan,
    measure: Repeats,
    rows: dict[Span, int],
    advance: Advance,
) -> ScanResult:
    result = ScanResult()
    if sum(rows.values()) <= _MOST_COUNTED:  # not worth loading NumPy for
        if rows:
            result = _counting_hashes(engine, scan.part({measure: tuple(rows)}))
        advance(1)
        return result
    sizes = {span: size for span, size in rows.items() if size <= _MOST_SORTED}
    most_rows = _CHUNK_ROWS
    if len(sizes) >= 4 and len(scan.layout.pieces) <= 1 and sum(sizes.values()) > _CHUNK_ROWS:
        result.cost.queries += 1
        if _is_scattered(engine, scan, measure, sizes):
            most_rows = _MOST_SORTED
    chunks = list(map(tuple, packed(sizes, most_rows, _SPANS_PER_CHUNK)))
    riddled: list[Suspect] = []

    def screen(chunk: Chunk) -> ScanResult:
        found = ScanResult()
        suspect: Suspect | None = measure, chunk
        # Once two chunks are riddled with repeats the rest may be too, and screening only delays.
        if len(riddled) < 2:
            suspect = _screen(engine, scan, measure, chunk)
            found.cost.queries += 1
        if suspect and suspect[0] is measure:  # grouping every key needs more memory: later
            riddled.append(suspect)
        elif suspect:
            found.add(confirm(suspect))
        advance(1 / len(chunks))
        return found

    def confirm(suspect: Suspect) -> ScanResult:
        found = _read_as(engine, scan, measure, *suspect)
        if error := found.errors.get(measure):
            raise error
        return found

    heavy = [chunk for chunk in chunks if sum(sizes[span] for span in chunk) > 4 * _CHUNK_ROWS]
    for group in (*([chunk] for chunk in heavy), [c for c in chunks if c not in heavy]):
        result.add(*engine.spread(screen, group, lean=True))
        result.add(*engine.spread(confirm, riddled))
        riddled.clear()
    for span in rows:
        if span not in sizes:
            result.add(*engine.spread(confirm, [(measure, (span,))]))
    return result


def _is_scattered(
    engine: EmbeddedEngine[Any], scan: Scan, measure: Repeats, sizes: dict[Span, int]
) -> bool:
    """Whether partitions are stored mixed, so that reading one means reading them all."""
    (branch,) = scan.part({_counter(measure): tuple(sizes)}).branches()
    relation = engine.relation(scan.layout, branch.spans)
    first_rows = f"(FROM {relation} LIMIT {_GLIMPSE_ROWS})"
    glimpse = Statement([(branch, first_rows)], scan.table_sql.dialect).sql()
    return sum(rows < sizes[branch.spans[index]] for _, index, rows in engine.fetch(glimpse)) > 3


def _screen(
    engine: EmbeddedEngine[Any], scan: Scan, measure: Repeats, chunk: Chunk
) -> Suspect | None:
    """The spans whose hashes repeat, with a measure narrowed to those hashes if they are few."""
    import numpy

    table_sql = scan.table_sql
    hashed = hashed_key(measure, table_sql)
    short = terms.fill(
        f"(x & CAST({2**64 - _SPANS_PER_CHUNK} AS UBIGINT))", table_sql.dialect, x=hashed
    )
    # The low bits say which span.
    tagged = terms.fill(
        "x | CAST(y AS UBIGINT)", table_sql.dialect, x=short, y=table_sql.index(chunk)
    )
    select = RepeatsSql(measure, table_sql).rows(chunk).select(tagged.as_("h"), copy=False)
    sql = terms.render(select, table_sql.dialect).replace(
        RELATION, engine.relation(scan.layout, chunk)
    )
    hashes = engine.fetch(sql, lambda cursor, sql: cursor.sql(sql).fetchnumpy()["h"])
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    del hashes
    if not len(repeated):
        return None
    tags = repeated.astype(numpy.uint16) % _SPANS_PER_CHUNK
    spans = tuple(chunk[n] for n in numpy.flatnonzero(numpy.bincount(tags)))
    if len(repeated) > _MOST_LISTED_HASHES:
        return measure, spans
    listed = ", ".join(map(str, set((repeated - tags).tolist())))
    narrowing = f"{terms.render(short, table_sql.dialect)} IN ({listed})"
    engine.narrowings.note(scan, measure, spans, narrowing)
    return replace(measure, filters=(*measure.filters, narrowing)), spans
