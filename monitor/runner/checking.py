"""The stages for tables whose last results no longer hold: plan, measure, judge, explain."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.table import Table, TableId
from tablewatch.monitor.engines.engine import Advance
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.scan import ScanResult
from tablewatch.monitor.model.errors import SourceError, bug_report
from tablewatch.monitor.runner.arrivals import ArrivalWatch
from tablewatch.monitor.runner.batch import Batch, Described
from tablewatch.monitor.runner.binding import measures_of
from tablewatch.monitor.runner.cached_results import CachedResults
from tablewatch.monitor.runner.conclusion import conclude
from tablewatch.monitor.runner.describing import Look
from tablewatch.monitor.runner.explanation import Explanation
from tablewatch.monitor.runner.planner import MeasurementPlanner
from tablewatch.monitor.runner.table_pass import TablePass
from tablewatch.monitor.store.records import Record

log = logging.getLogger(__name__)


def check(batch: Batch, tables: Described, advance: Advance) -> list[CachedResults]:
    """The tables share each round of measuring."""
    ids = [table.id for table, _ in tables]
    stored = batch.memory.records(ids, single=batch.partition is not None)
    passes = _table_passes(batch, tables, stored)
    advance(sum(not table_pass.planner.scan.needs for table_pass in passes))
    _measure([table_pass.planner for table_pass in passes], advance)
    for table_pass in passes:
        table_pass.widen()
    _measure([planner for table_pass in passes for planner in table_pass.planners])
    outcomes = []
    for (table, layout), explanation in zip(tables, _explain(batch, passes), strict=True):
        table_pass = explanation.table_pass
        basis = batch.basis(table, layout, table_pass.timetable, table_pass.planner.parents)
        outcomes.append(conclude(explanation, basis))
        batch.costs[table.name].add(explanation.cost)
    return outcomes


def plan(batch: Batch, tables: Sequence[Table]) -> Iterator[tuple[Table, TablePass | SourceError]]:
    """What a first pass would measure."""
    layouts = batch.describe(tables, batch.costs)
    for table in tables:
        if isinstance(found := layouts[table.name], SourceError):
            yield table, found
        else:
            yield table, _table_passes(batch, [(table, found)], {table.id: Record()})[0]


def _table_passes(
    batch: Batch, tables: Described, stored: Mapping[TableId, Record]
) -> list[TablePass]:
    watches = _watch_arrivals(batch, tables, stored)
    return [
        _table_pass(batch, table, layout, stored[table.id], watches.get(table.id))
        for table, layout in tables
    ]


def _watch_arrivals(
    batch: Batch, tables: Described, stored: Mapping[TableId, Record]
) -> dict[TableId, ArrivalWatch]:
    watches = {}
    for table, layout in tables:
        if table.calendar.learns_arrival:
            engine = batch.engine_of(table.source)
            planner = MeasurementPlanner(table, engine, layout, batch.at, 0, {}, {})
            watches[table.id] = ArrivalWatch(planner, stored[table.id])
    if batch.look is not Look.FREE:
        _measure([watch.planner for watch in watches.values()])
    for watch in watches.values():
        watch.conclude()
    return watches


def _explain(batch: Batch, passes: list[TablePass]) -> list[Explanation]:
    explanations = list(map(Explanation, passes))
    if batch.partition is None:  # `wait` expects failures, and would pay at every look
        for each in explanations:
            each.plan(batch.memory.failing(each.table_pass.table))
        try:
            _measure([each.planner for each in explanations])
        except Exception as error:  # the verdicts stand without their causes
            log.warning("a follow-up failed: %s", bug_report(error))
    return explanations


def _table_pass(
    batch: Batch, table: Table, layout: Layout, record: Record, arrivals: ArrivalWatch | None
) -> TablePass:
    timetable = arrivals.timetable if arrivals else None
    due_partitions = batch.due_partitions(table, layout, timetable)
    stored = {} if batch.rescan else record.cache
    measures = [measure for check in table.checks for measure, _ in measures_of(table, check)]
    parents = batch.parents(table, {measure.parent for measure in Orphans.among(measures)})

    def planner(table: Table, layout: Layout) -> MeasurementPlanner:
        engine, phase = batch.engine_of(table.source), due_partitions.phase
        return MeasurementPlanner(table, engine, layout, batch.at, phase, stored, parents)

    def compared(name: str) -> MeasurementPlanner | SourceError:
        if (other := batch.watched.get(name)) is None:
            return SourceError("not a watched table")
        if not table.calendar.window:  # so that its finished partitions are not read again
            other = other.unwindowed()
        found = batch.layout_for(table, other)
        return planner(other, found) if isinstance(found, Layout) else found

    others = {measure.of for measure in measures if measure.of}
    accepted = batch.acceptances.get(table.id, ())
    gaps = {each.partition_label for each in accepted} - {""}
    if batch.partition is not None:
        gaps -= {due_partitions.spans[0].label}
    table_pass = TablePass(
        planner(table, layout),
        {n: compared(n) for n in others},
        due_partitions,
        gaps,
        record,
        tuple(filter(None, (each.finding for each in accepted))),
        arrivals,
    )
    table_pass.plan()
    return table_pass


def _measure(planners: list[MeasurementPlanner], advance: Advance = lambda _: None) -> None:
    by_engine = defaultdict(list)
    for planner in planners:
        if planner.scan.needs:
            by_engine[planner.engine].append(planner)
    for engine, group in by_engine.items():
        try:
            results = engine.measure([planner.scan for planner in group], advance)
        except SourceError as error:
            results = [ScanResult.failed(planner.scan, error) for planner in group]
        for planner, result in zip(group, results, strict=True):
            planner.collect(result)
