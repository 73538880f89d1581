"""What watching tables would run and cost, found without reading them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import cache
from typing import Any

from tablewatch.checks.arrival.journal import WATCHED
from tablewatch.checks.cron import Cron
from tablewatch.checks.measures import Extent, Measure
from tablewatch.checks.periods import ALL, Period, Span
from tablewatch.checks.table import Table
from tablewatch.checks.wording import size
from tablewatch.monitor.commands.learned_arrival import arrival_of
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.measuring import statement_for
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.model.budget import Unit
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.runner.planner import MeasurementPlanner
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.runner.table_pass import TablePass
from tablewatch.monitor.sql.branches import verify

MONTH = timedelta(days=30)
ASSUMPTIONS = (
    "A month is 30 days, at on-demand prices, with no free tier.",
    "A table is loaded once per partition, or daily if it has none; only what changed is read.",
    "Live tables, views, wildcards and streamed partitions are read at every pass.",
    "Each partition is as large as the newest due one. What metadata answers is free.",
    "Dry runs ignore clustering, so a clustered table can cost far less than shown.",
)
_DRY_RUNS_AT_ONCE = 8
_WHOLE = (Extent.WINDOW, Extent.TABLE)
Needs = dict[Measure[Any], tuple[Span, ...]]


@dataclass
class Read:
    """A statement, or with no `sql` a billed look at metadata."""

    engine: Engine[Any]
    when: str
    runs_per_month: float
    sql: str | None
    bytes: int | None = None

    @property
    def monthly_bytes(self) -> int:
        return round((self.bytes or 0) * self.runs_per_month)

    def dollars(self, amount: int) -> float:
        tariff = self.engine.source.tariff
        return tariff.dollars(amount) if tariff else 0


@dataclass
class Plan:
    """A forecast of what one table's passes would run and cost."""

    table: Table
    first: list[Read] = field(default_factory=list)
    """On the first pass, with nothing stored."""
    later: list[Read] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    billed: bool = False
    cost_warnings: list[str] = field(default_factory=list)
    arrival: str | None = None
    """What has been learned of when its rows come, where that is not set."""

    @property
    def first_bytes(self) -> int | None:
        return sum(read.bytes or 0 for read in self.first) if self._priced else None

    @property
    def monthly_bytes(self) -> int | None:
        return sum(read.monthly_bytes for read in self.later) if self._priced else None

    @property
    def monthly_dollars(self) -> float | None:
        return sum(r.dollars(r.monthly_bytes) for r in self.later) if self._priced else None

    @property
    def warnings(self) -> list[str]:
        return self.cost_warnings + [
            f"{read.when}, {size(read.bytes)} is {tariff.excess(tariff.per_query)}"
            for read in (*self.first, *self.later)
            if (tariff := read.engine.source.tariff)
            and read.bytes
            and read.bytes > tariff.per_query.amount
        ]

    @property
    def _priced(self) -> bool:
        return self.billed and not self.errors


def plan(runner: Runner, tables: Sequence[Table], at: datetime) -> list[Plan]:
    """The most expensive first."""
    plans = []
    by_engine = defaultdict(list)
    for table, table_pass in runner.plan(tables, at):
        each = Plan(table, billed=_bills_bytes(runner.engines.sources[table.source]))
        plans.append(each)
        if isinstance(table_pass, SourceError):
            each.errors.append(str(table_pass))
            continue
        each.arrival = arrival_of(runner.store, table_pass)
        each.errors += (
            f"{n}: {e}" for n, e in table_pass.others.items() if isinstance(e, SourceError)
        )
        for planner in table_pass.planners:
            each.errors += map(str, planner.errors.values())
            each.billed |= _bills_bytes(planner.engine.source)
            by_engine[planner.engine].append((each, table_pass, planner))
    for engine, work in by_engine.items():
        try:
            with engine.connected():
                for each, table_pass, planner in work:
                    _add_reads(each, table_pass, planner)
                    if planner is table_pass.planner and table_pass.arrivals:
                        _add_arrival_reads(each, table_pass.arrivals.planner)
        except SourceError as error:
            for each, *_ in work:
                each.errors.append(str(error))
    with ThreadPoolExecutor(_DRY_RUNS_AT_ONCE) as pool:
        list(pool.map(_price, plans))
    return sorted(plans, key=lambda each: (-(each.monthly_dollars or 0), -(each.first_bytes or 0)))


def over_budget(runner: Runner, plans: Sequence[Plan]) -> Iterator[str]:
    """A warning for each source whose daily cap these plans would pass."""
    for name, source in runner.engines.sources.items():
        if not (tariff := source.tariff):
            continue
        first = [r for each in plans for r in each.first if r.engine.source is source]
        later = [r for each in plans for r in each.later if r.engine.source is source]
        for when, amount in (
            ("the first pass", sum(read.bytes or 0 for read in first)),
            ("an average day", sum(read.monthly_bytes for read in later) // MONTH.days),
        ):
            if amount > tariff.per_day.amount:
                yield f"{name}: {when} takes up to {size(amount)}, {tariff.excess(tariff.per_day)}"


def _bills_bytes(source: Source) -> bool:
    return source.tariff is not None and source.tariff.unit is Unit.BYTES


def _add_reads(plan: Plan, table_pass: TablePass, planner: MeasurementPlanner) -> None:
    engine, layout, table = planner.engine, planner.layout, table_pass.table

    def read(when: str, runs: float, needs: Needs) -> list[Read]:
        return (
            [Read(engine, when, runs, statement_for(engine, planner.scan.part(needs)).sql())]
            if needs
            else []
        )

    plan.first += read("on the first pass", 0, planner.scan.needs)
    if engine.source.tariff is None:
        return
    if layout.cost_warning:
        plan.cost_warnings.append(layout.cost_warning)
    passes = _passes(table.check_every, table.timezone, planner.at)
    period = table.partition.every if table.partition else Period.DAY
    loads = MONTH / min(period.length, MONTH)
    if table.partition and not table.calendar.window:
        loads *= len(table.partition.days) / 7
    always, per_load, again = _recurring(table_pass, planner, skipped=max(round(loads / passes), 1))
    loads = min(loads, passes)
    plan.later += read("at every pass", passes, always)
    plan.later += read("after each load", loads, per_load)
    plan.later += read("once more for each load, which lands before it is due", loads, again)
    if layout.listing_bytes:
        runs = loads if layout.fingerprint else passes
        plan.later.append(Read(engine, "to list partitions", runs, None, layout.listing_bytes))


def _add_arrival_reads(plan: Plan, planner: MeasurementPlanner) -> None:
    """Where metadata can count the rows, only the first pass reads anything to learn arrival."""
    if not (needs := planner.scan.needs):
        return
    engine, table, layout = planner.engine, planner.table, planner.layout
    plan.first.append(
        Read(
            engine, "first, to learn when it arrives", 0, statement_for(engine, planner.scan).sql()
        )
    )
    if engine.source.tariff is None or (layout.informative and not table.where):
        return
    every = table.calendar.spec.every
    runs = _passes(table.check_every, table.timezone, planner.at)
    if layout.fingerprint:
        runs = min(runs, 2 * MONTH / every.length)  # as each partition opens, and as it is loaded
    newest = planner.scan.part({m: spans[-WATCHED[every] :] for m, spans in needs.items()})
    plan.later.append(
        Read(engine, "to see what has arrived", runs, statement_for(engine, newest).sql())
    )


def _recurring(
    table_pass: TablePass, planner: MeasurementPlanner, skipped: int
) -> tuple[Needs, Needs, Needs]:
    """What is measured at every pass, after each load, and a second time for that load.

    `skipped` is how many partitions are loaded between two passes.
    """
    layout, judged = (
        planner.layout,
        table_pass.extents.judged[0].start if table_pass.extents.judged else planner.at,
    )
    moving = bool(table_pass.table.calendar.window) or layout.kind == "materialized_view"
    always: Needs = {}
    per_load: Needs = {}
    again: Needs = {}
    for measure, spans in planner.scan.needs.items():
        unstable = moving or not verify(planner.table_sql, measure)
        untrusted = {s for s in spans if unstable or layout.fingerprint_of(s) is None}
        always[measure] = tuple(s for s in spans if s in untrusted and s.end > judged)
        trusted = [span for span in spans if span not in untrusted]
        if any(piece.span == ALL for piece in layout.pieces) or measure.over in _WHOLE:
            per_load[measure] = tuple(trusted)  # any load changes every span's fingerprint
            again[measure] = tuple(
                s for s in trusted if s in table_pass.extents.judged[-1:] and s != ALL
            )
            continue
        per_load[measure] = tuple(
            span for span in trusted if span in table_pass.extents.judged[-skipped:]
        )
        if measure.over is Extent.RECENT and layout.fingerprint:
            again[measure] = per_load[measure][-1:]
    return _wanted(always), _wanted(per_load), _wanted(again)


def _wanted(needs: Needs) -> Needs:
    return {measure: spans for measure, spans in needs.items() if spans}


@cache
def _passes(schedule: timedelta | Cron, zone: tzinfo, at: datetime) -> float:
    if isinstance(schedule, timedelta):
        return MONTH / schedule
    runs, moment = 1, schedule.after(at, zone)
    first = moment
    while (moment := schedule.after(moment, zone)) < first + MONTH:
        runs += 1
    return runs * MONTH / (moment - first)


def _price(plan: Plan) -> None:
    estimates: dict[str, int | None] = {}
    try:
        for read in (*plan.first, *plan.later):
            if read.sql:
                if read.sql not in estimates:
                    estimates[read.sql] = read.engine.billing.estimate(read.sql)
                read.bytes = estimates[read.sql]
    except SourceError as error:
        plan.errors.append(str(error))
    plan.errors[:] = dict.fromkeys(plan.errors)
