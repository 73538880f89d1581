import json
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from tablewatch.checks.wording import count, iso, printable, size
from tablewatch.monitor.cli.main import NOT_CHECKED
from tablewatch.monitor.cli.options import at_option, config_option, format_option
from tablewatch.monitor.commands.plan.forecast import over_budget, plan
from tablewatch.monitor.commands.plan.model import Plan
from tablewatch.monitor.commands.plan.reads import ASSUMPTIONS
from tablewatch.monitor.commands.plan.warehouse_time import WAREHOUSE_ASSUMPTIONS, warehouse_times
from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.discovery.explanation import Explanation, as_yaml, explain

_FILE = r"'(?:[^']|'')*+'"
_FILES = re.compile(rf"(?<=read_parquet\(\[)({_FILE})((?:, {_FILE}){{2,}})")
_FOLDER_VALUES = re.compile(r"""('\[(?:"[^"]*"|null)), (?:[^']|'')*+'::JSON""")


@click.command()
@click.argument("globs", nargs=-1, metavar="[TABLE_GLOB]...")
@config_option
@at_option
@format_option
def command(globs: tuple[str, ...], config_path: Path, at: datetime, output_format: str) -> None:
    """Show what was inferred for each table, its SQL and what that would cost, dearest first."""
    with open_session(config_path, at) as session:
        plans = plan(session.runner, session.select(globs), at)
        warnings = list(over_budget(session.runner, plans))
        inferred = {
            each.table.id: list(explain(session.discoveries[each.table.source], each.table.name))
            for each in plans
        }
        warehouses = list(warehouse_times(session.runner, plans))
    warnings += (each.warning for each in warehouses if each.warning)
    assumptions = [*ASSUMPTIONS] if any(each.billed for each in plans) else []
    assumptions += WAREHOUSE_ASSUMPTIONS if warehouses else ()
    billed = bool(assumptions)
    total = sum(each.monthly_dollars or 0 for each in plans)
    total += sum(each.monthly_dollars for each in warehouses)
    unplanned = sum(bool(each.errors) for each in plans)
    if output_format == "json":
        document = {
            "at": iso(at),
            "tables": [_as_json(each, inferred[each.table.id]) for each in plans],
            "monthly_dollars": round(total, 4) if billed else None,
            "warehouses": [each.as_json() for each in warehouses],
            "warnings": warnings,
            "assumptions": assumptions,
        }
        click.echo(json.dumps(document))
    else:
        summary = f"{count(len(plans), 'table')}: "
        summary += f"{_dollars(total)} a month" if billed else "no source bills by the byte"
        summary += f", leaving out {unplanned:,} that could not be planned" if unplanned else ""
        lines = [line for each in plans for line in _as_text(each, inferred[each.table.id])]
        lines += (printable(str(each)) for each in warehouses)
        lines += [summary, *(f"warning: {printable(warning)}" for warning in warnings)]
        click.echo("\n".join([*lines, *(f"  {line}" for line in assumptions)]))
    sys.exit(NOT_CHECKED if unplanned else 0)


def _as_json(plan: Plan, inferred: list[Explanation]) -> dict[str, Any]:
    return {
        "table": plan.table.name,
        "source": plan.table.source,
        "inferred": [each._asdict() for each in inferred],
        "sql": [read.sql for read in plan.first],
        "bytes": plan.first_bytes,
        "monthly_bytes": plan.monthly_bytes,
        "monthly_dollars": plan.monthly_dollars and round(plan.monthly_dollars, 4),
        "recurring": [
            {"when": r.when, "sql": r.sql, "bytes": r.bytes, "runs_per_month": r.runs_per_month}
            for r in plan.later
        ],
        "arrival": plan.arrival,
        "warnings": plan.warnings,
        "errors": plan.errors,
    }


def _as_text(plan: Plan, inferred: list[Explanation]) -> Iterator[str]:
    price = "" if plan.monthly_dollars is None else f"  {_dollars(plan.monthly_dollars)} a month"
    yield click.style(plan.table.unique_name, bold=True) + price
    if plan.arrival:
        yield f"  arrival: {printable(plan.arrival)}"
    for error in plan.errors:
        yield f"  {click.style('error', fg='magenta')}: {printable(error)}"
    for warning in plan.warnings:
        yield f"  {click.style('warning', fg='yellow')}: {warning}"
    for read in plan.later:
        if read.bytes is not None:
            times = count(round(read.runs_per_month), "time")
            yield f"  {size(read.bytes)} {read.when}, {times} a month"
    for setting, value, reason in inferred:
        written = "none" if value is None else as_yaml(value)
        yield printable(f"  inferred {setting}: {written}  # {reason}")
    for read in plan.first:
        bill = read.bytes and f"{size(read.bytes)} ({_dollars(read.dollars(read.bytes))}) "
        yield f"  {bill or ''}{read.when}:"
        yield from (f"    {printable(line)}" for line in _abridged(read.sql or "").splitlines())
    if not plan.first and not plan.errors:
        yield "  no query: metadata answers every check that is due"
    yield ""


def _abridged(sql: str) -> str:
    """With only the first of a list of files. The JSON form has them all."""

    def first(files: re.Match[str]) -> str:
        return f"{files[1]} /* and {len(re.findall(_FILE, files[2])):,} more files */"

    return _FOLDER_VALUES.sub(r"\1, ...]'::JSON", _FILES.sub(first, sql))


def _dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
