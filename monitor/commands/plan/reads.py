"""Works out which statements a table would run, and how often."""

from datetime import datetime, timedelta, tzinfo
from functools import cache

from tablewatch.checks.arrival.journal import WATCHED
from tablewatch.checks.cron import Cron
from tablewatch.checks.measures import Extent
from tablewatch.checks.periods import ALL, Period
from tablewatch.monitor.commands.plan.model import MONTH, Plan, Read
from tablewatch.monitor.engines.measuring import statement_for
from tablewatch.monitor.engines.scan import Needs
from tablewatch.monitor.runner.planner import MeasurementPlanner
from tablewatch.monitor.runner.table_pass import TablePass
from tablewatch.monitor.sql.branches import verify

ASSUMPTIONS = (
    "A month is 30 days, at on-demand prices, with no free tier.",
    "A table is loaded once per partition, or daily if it has none; only what changed is read.",
    "Live tables, views, wildcards and streamed partitions are read at every pass.",
    "Each partition is as large as the newest due one. What metadata answers is free.",
    "Dry runs ignore clustering, so a clustered table can cost far less than shown.",
)
_AGAIN = "once more for each load, which lands before it is due"
_WHOLE = (Extent.WINDOW, Extent.TABLE)


def add_reads(plan: Plan, table_pass: TablePass, planner: MeasurementPlanner) -> None:
    """`planner` is that of the table, or of one that it is compared with."""
    plan.first += _read(planner, planner.scan.needs, "on the first pass")
    if planner.engine.source.tariff:
        _add_later_reads(plan, table_pass, planner)
    if planner is table_pass.planner and table_pass.arrivals:
        _add_arrival_reads(plan, table_pass.arrivals.planner)


def _read(planner: MeasurementPlanner, needs: Needs, when: str, runs: float = 0) -> list[Read]:
    """Empty if nothing is needed."""
    if not (needs := {measure: spans for measure, spans in needs.items() if spans}):
        return []
    sql = statement_for(planner.engine, planner.scan.part(needs)).sql()
    return [Read(planner.engine, when, runs, sql)]


def _add_later_reads(plan: Plan, table_pass: TablePass, planner: MeasurementPlanner) -> None:
    engine, layout, table = planner.engine, planner.layout, table_pass.table
    if layout.cost_warning:
        plan.cost_warnings.append(layout.cost_warning)
    passes = _passes(table.check_every, table.timezone, planner.at)
    period = table.partition.every if table.partition else Period.DAY
    loads = MONTH / min(period.length, MONTH)
    if table.partition and not table.calendar.window:
        loads *= len(table.partition.days) / 7
    always, per_load, again = _recurring(table_pass, planner, skipped=max(round(loads / passes), 1))
    loads = min(loads, passes)
    plan.later += _read(planner, always, "at every pass", passes)
    plan.later += _read(planner, per_load, "after each load", loads)
    plan.later += _read(planner, again, _AGAIN, loads)
    if layout.listing_bytes:
        runs = loads if layout.fingerprint else passes
        plan.later.append(Read(engine, "to list partitions", runs, None, layout.listing_bytes))


def _add_arrival_reads(plan: Plan, planner: MeasurementPlanner) -> None:
    """Where metadata can count the rows, only the first pass reads anything to learn arrival."""
    if not (needs := planner.scan.needs):
        return
    engine, table, layout = planner.engine, planner.table, planner.layout
    plan.first += _read(planner, needs, "first, to learn when it arrives")
    if engine.source.tariff is None or (layout.informative and not table.where):
        return
    every = table.calendar.spec.every
    runs = _passes(table.check_every, table.timezone, planner.at)
    if layout.fingerprint:
        runs = min(runs, 2 * MONTH / every.length)  # as each partition opens, and as it is loaded
    newest = {measure: spans[-WATCHED[every] :] for measure, spans in needs.items()}
    plan.later += _read(planner, newest, "to see what has arrived", runs)


def _recurring(
    table_pass: TablePass, planner: MeasurementPlanner, skipped: int
) -> tuple[Needs, Needs, Needs]:
    """What is measured at every pass, after each load, and a second time for that load.

    `skipped` is how many partitions are loaded between two passes.
    """
    layout, judged = planner.layout, table_pass.extents.judged
    since = judged[0].start if judged else planner.at
    moving = bool(table_pass.table.calendar.window) or layout.kind == "materialized_view"
    always: Needs = {}
    per_load: Needs = {}
    again: Needs = {}
    for measure, spans in planner.scan.needs.items():
        unstable = moving or not verify(planner.table_sql, measure)
        untrusted = {s for s in spans if unstable or layout.fingerprint_of(s) is None}
        always[measure] = tuple(s for s in spans if s in untrusted and s.end > since)
        trusted = [span for span in spans if span not in untrusted]
        if any(piece.span == ALL for piece in layout.pieces) or measure.over in _WHOLE:
            per_load[measure] = tuple(trusted)  # any load changes every span's fingerprint
            again[measure] = tuple(s for s in trusted if s in judged[-1:] and s != ALL)
            continue
        per_load[measure] = tuple(span for span in trusted if span in judged[-skipped:])
        if measure.over is Extent.RECENT and layout.fingerprint:
            again[measure] = per_load[measure][-1:]
    return always, per_load, again


@cache
def _passes(schedule: timedelta | Cron, zone: tzinfo, at: datetime) -> float:
    if isinstance(schedule, timedelta):
        return MONTH / schedule
    runs, moment = 1, schedule.after(at, zone)
    first = moment
    while (moment := schedule.after(moment, zone)) < first + MONTH:
        runs += 1
    return runs * MONTH / (moment - first)
