"""The query that shows a person what a check found."""

from datetime import datetime

from tablewatch.checks.check import Check
from tablewatch.checks.measures import Rows
from tablewatch.checks.row_rule import RowRule
from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.symptoms import Symptom
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.parallel import detached
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.runner import sought_rows
from tablewatch.monitor.runner.lookups import lookup_in
from tablewatch.monitor.runner.parents import find_parent
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.sql.closer_look import closer_look, rows_with
from tablewatch.monitor.sql.measures.orphans import with_lookup

_PATIENCE_SECONDS = 5
"""An alert waits for its query, and a source that hangs must not hold up every alert."""


def query_for(
    runner: Runner,
    table: Table,
    check: Check,
    partitions: tuple[str, ...],
    at: datetime,
    symptom: Symptom | None = None,
) -> str | None:
    """SQL that shows the rows at fault in `partitions`. It makes free metadata calls."""
    if (measure := sought_rows.measure_at_fault(table, check, symptom)) is None:
        return None

    def describe(table: Table) -> Layout | SourceError:
        layouts = detached(lambda: runner.engines.get(table.source).describe([table], at))
        return layouts.result(_PATIENCE_SECONDS)[table.name]

    try:
        engine = runner.engines.get(table.source)
        layout = describe(table)
        if isinstance(layout, SourceError):
            return None
        # Only its symptom tells which rows are meant, unless the check is a rule.
        narrowing = None if isinstance(check, RowRule) else symptom
        if narrowing and partitions:
            partitions = (narrowing.partition,)
        spans = sought_rows.spans_at_fault(table, measure, partitions, layout, at)
        heading = ""
        if sought_rows.are_absent(check, measure, symptom):
            up_to = f", up to {partitions[-1]}" if partitions else ""
            heading = f"-- The last rows that came{up_to}\n"
            spans = sought_rows.reaching_back(table, spans, layout)
        table_sql = engine.table_sql(table, layout)
        if narrowing:
            among = Rows(filters=measure.filters)
            return heading + rows_with(narrowing, among, table_sql, spans, layout.relation)
        query = closer_look(measure, table_sql, spans, layout.relation)
        if not isinstance(measure, Orphans):
            return heading + query
        parent = find_parent(measure.parent, table, runner.tables, describe)
        if isinstance(parent, SourceError):
            return None
        keys = lookup_in(parent, measure, table_sql, engine).sql
        return with_lookup(query, keys, parent.layout.relation)
    except (SourceError, ValueError, TimeoutError):
        return None
