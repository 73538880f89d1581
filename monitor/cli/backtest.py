import json
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from tablewatch.checks.learned import replay
from tablewatch.checks.results import Status
from tablewatch.checks.series.rhythm import TOLERANCE, Sensitivity
from tablewatch.checks.wording import count, listing
from tablewatch.monitor.cli.options import at_option, config_option, formats_option
from tablewatch.monitor.commands.backtest.counts import read_counts
from tablewatch.monitor.commands.backtest.periods import Replayed
from tablewatch.monitor.model.errors import UserError

_STATUSES = {Status.PASS: "pass", Status.FAIL: "fail", Status.SKIPPED: "learning"}


@click.command()
@click.argument("name", metavar="[TABLE]", required=False)
@click.option(
    "--counts",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Replay a CSV file of ts,count instead of a table. Needs no configuration.",
)
@click.option(
    "--check",
    "check_name",
    metavar="NAME",
    help="Replay this row_count, metric or profile check instead of the row count.",
)
@click.option(
    "--sensitivity",
    type=click.Choice(list(TOLERANCE), case_sensitive=False),
    help="Try this one instead of the table's own, or of medium.",
)
@config_option
@at_option
@formats_option("text", "jsonl")
def command(
    name: str | None,
    counts: Path | None,
    check_name: str | None,
    sensitivity: Sensitivity | None,
    config_path: Path,
    at: datetime,
    output_format: str,
) -> None:
    """Replay a learned check over history. Past faults leave the exit status 0."""
    if name and not counts:
        periods = _of_table(name, check_name, config_path, at, sensitivity)
    elif counts and not name and not check_name:
        periods = _of_file(counts, sensitivity or "medium")
    else:
        raise click.UsageError("give either a TABLE or --counts FILE; --check needs a TABLE")
    if output_format == "jsonl":
        click.echo("\n".join(map(_as_json, periods)))
    else:
        _show(periods)


def _of_table(
    name: str, check_name: str | None, path: Path, at: datetime, sensitivity: Sensitivity | None
) -> Sequence[Replayed]:
    from tablewatch.monitor.commands.backtest.replay import backtest
    from tablewatch.monitor.commands.session import open_session

    with open_session(path, at) as session:
        table = session.table(name)
        periods = backtest(session.runner, table, at, sensitivity, check_name)
    if periods:
        return periods
    if table.partition:
        raise UserError(f"{table.name} has no history: none of its due partitions has rows")
    raise UserError(
        f'{table.name} has no history yet: with no "partition", it is what a row_count check '
        'with no "min" or "max" has seen on earlier passes'
    )


def _of_file(path: Path, sensitivity: Sensitivity) -> list[Replayed]:
    series = read_counts(path)
    points = replay(series.labels, series.starts, series.counts, series.step, sensitivity)
    gaps = [point.label for point in points if point.rows is None]
    if len(gaps) == len(points):
        raise UserError(f"{path}: every count is blank")
    if gaps:
        click.echo(
            f"{path}: no count for {count(len(gaps), 'period')} ({listing(gaps)}). Such gaps are "
            "left out as unknown; write 0 for a period that had no rows.",
            err=True,
        )
    return [Replayed.of(point) for point in points if point.rows is not None]


def _as_json(period: Replayed) -> str:
    outcome = {"ts": period.label, "status": _STATUSES[period.status]}
    return json.dumps({**outcome, **period.fields, "message": period.message})


def _show(periods: Sequence[Replayed]) -> None:
    from rich.console import Console

    from tablewatch.monitor.commands.backtest.plot import Plot

    if "findings" not in periods[0].fields:
        Console().print(Plot(periods))
        click.echo()
    settling = False
    for period in periods:
        if period.status is Status.FAIL:
            click.echo(f"{click.style('fail', fg='red')}  {period.label}  {period.message}")
        elif period.is_news and not settling:
            click.echo(f"{click.style('pass', fg='green')}  {period.label}  {period.message}")
        settling = period.is_news or (settling and period.status is not Status.PASS)
    tally = Counter(period.status for period in periods)
    outcomes = ", ".join(f"{tally[status]:,} {word}" for status, word in _STATUSES.items())
    click.echo(f"{count(len(periods), 'period')}: {outcomes}")
