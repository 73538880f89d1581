"""Cuts the scan of a Parquet table by the types that its files have, and by their number."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.parquet.layouts import ParquetLayout
from tablewatch.monitor.engines.parquet.reading import Reading
from tablewatch.monitor.engines.scan import Needs, Scan, ScanResult
from tablewatch.monitor.model.errors import BadQuery
from tablewatch.monitor.sql.branches import verify

_FILES_PER_PART = 500
"""One statement on thousands of files is slow to plan, and then keeps only one core busy."""


def unmeasured(engine: Engine[Any], scan: Scan, result: ScanResult) -> Iterator[Scan]:
    """What `result` lacks, in separate parts for each set of types that its spans need.

    A type that is shared with other spans would round some values, or make them collide.
    """
    layout = scan.layout
    assert isinstance(layout, ParquetLayout)
    for reading, needs in _by_reading(layout, scan.needs, result).items():
        own = layout.read_as(reading)
        table_sql = engine.table_sql(scan.table, own)
        for measure in list(needs):
            try:
                verify(table_sql, measure)
            except ValueError as error:
                folder = layout.files_in(needs.pop(measure))[0].file.path.rpartition("/")[0]
                result.errors[measure] = BadQuery(f"in {folder}, {error}")
        if needs:
            yield from _by_files(replace(scan, needs=needs, table_sql=table_sql), own)


def _by_reading(layout: ParquetLayout, needs: Needs, done: ScanResult) -> dict[Reading, Needs]:
    widened, schemas_in = cache(layout.reading.widened), cache(lambda s: layout.schemas_in([s]))
    grouped: dict[Reading, Needs] = defaultdict(dict)
    for measure, spans in needs.items():
        by_schemas = defaultdict(list)
        for span in spans:
            if span not in done.cells.get(measure, ()):
                by_schemas[schemas_in(span)].append(span)
        for schemas, some in by_schemas.items():
            group = grouped[widened(schemas)]
            group[measure] = tuple(sorted([*group.get(measure, ()), *some]))
    return grouped


def _by_files(scan: Scan, layout: ParquetLayout) -> Iterator[Scan]:
    """The scan stays whole if its parts would read anything twice."""
    spans = sorted(set(chain.from_iterable(scan.needs.values())))
    files = {span: len(layout.files_in([span])) for span in spans}
    groups = list(packed(files, _FILES_PER_PART))
    is_shared = sum(files.values()) > len(layout.files_in(spans))
    if len(groups) == 1 or is_shared or any(measure.is_query for measure in scan.needs):
        yield replace(scan, layout=layout)
        return
    wanted = {measure: set(own) for measure, own in scan.needs.items()}
    for group in groups:
        shares = {measure: own.intersection(group) for measure, own in wanted.items()}
        needs = {measure: tuple(sorted(share)) for measure, share in shares.items() if share}
        yield replace(scan, needs=needs, layout=layout.only(group))
