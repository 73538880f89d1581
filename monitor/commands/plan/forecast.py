"""Plans the passes of many tables, and has their statements priced."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from tablewatch.checks.table import Table
from tablewatch.checks.wording import size
from tablewatch.monitor.commands.plan.learned_arrival import learned_arrivals
from tablewatch.monitor.commands.plan.model import MONTH, Plan
from tablewatch.monitor.commands.plan.reads import add_reads
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.model.budget import Unit
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.runner.table_pass import TablePass

_DRY_RUNS_AT_ONCE = 8


def plan(runner: Runner, tables: Sequence[Table], at: datetime) -> list[Plan]:
    """The most expensive first."""
    passes = list(runner.plan(tables, at))
    arrivals = learned_arrivals(runner.store, (p for _, p in passes if isinstance(p, TablePass)))
    plans = []
    by_engine = defaultdict(list)
    for table, table_pass in passes:
        is_billed = _bills_bytes(runner.engines.sources[table.source])
        each = Plan(table, billed=is_billed, arrival=arrivals.get(table.id))
        plans.append(each)
        if isinstance(table_pass, SourceError):
            each.errors.append(str(table_pass))
            continue
        for name, other in table_pass.others.items():
            if isinstance(other, SourceError):
                each.errors.append(f"{name}: {other}")
        for planner in table_pass.planners:
            each.errors += map(str, planner.errors.values())
            each.billed |= _bills_bytes(planner.engine.source)
            by_engine[planner.engine].append((each, table_pass, planner))
    for engine, work in by_engine.items():
        try:
            with engine.connected():
                for each, table_pass, planner in work:
                    add_reads(each, table_pass, planner)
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
