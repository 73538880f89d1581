"""Results and progress, for a terminal."""

import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import terminal_size
from shutil import get_terminal_size
from typing import NamedTuple

import click

from tablewatch.checks.results import Status
from tablewatch.checks.wording import count, printable, size
from tablewatch.monitor.model.runs import Cost, Run

_COLOURS = dict(zip(Status, ("red", "magenta", "yellow", "green", "bright_black"), strict=True))
_NARROWEST_MESSAGE = 40
_WIDEST_CHECK = 24
"""dbt's tests have names far longer, which would push every message off the screen."""
_OTHER_LINES = 4
"""The heading, the summary with a gap, and the next prompt."""


class _Row(NamedTuple):
    status: Status
    table: str
    check: str
    message: str


def show_results(runs: Sequence[Run]) -> None:
    screen = get_terminal_size() if sys.stdout.isatty() else None
    click.echo("\n".join(result_lines(runs, screen)))


def result_lines(runs: Sequence[Run], screen: terminal_size | None) -> list[str]:
    """A table with the failures first, which must not scroll away, and then the summary."""
    rows = [
        _Row(each.status, *map(printable, (run.table.unique_name, each.check, each.message)))
        for run in runs
        for each in run.results
    ]
    rows.sort(key=lambda row: row.status.rank)
    ending = [summary(runs)]
    if screen and len(rows) + _OTHER_LINES > screen.lines:
        rows = _troubles(rows)
        ending.append('To see every check, name a table or pipe this to "less".')
    width = screen.columns if screen else sys.maxsize
    return [*_laid_out(rows, width), "", *ending] if rows else ending


def _troubles(rows: list[_Row]) -> list[_Row]:
    """What is not well. An error that stopped several checks is told once."""
    alike: dict[object, list[_Row]] = defaultdict(list)
    for row in rows:
        if not row.status.well:
            alike[row.message if row.status is Status.ERROR else row].append(row)
    troubles = []
    for first, *others in alike.values():
        if others:
            first = first._replace(check=count(len(others) + 1, "check"))
        if other_tables := {row.table for row in others} - {first.table}:
            first = first._replace(table=count(len(other_tables) + 1, "table"))
        troubles.append(first)
    return troubles


def _laid_out(rows: list[_Row], width: int) -> Iterator[str]:
    """Rich's tables take seconds over thousands of rows."""
    cells = [("STATUS", "TABLE", "CHECK", "MESSAGE"), *rows]
    statuses, tables = (max(len(row[column]) for row in cells) + 2 for column in (0, 1))
    checks = max(len(check) for _, _, check, _ in cells if len(check) <= _WIDEST_CHECK)
    indent = statuses + tables + checks + 2
    for number, (status, table, check, message) in enumerate(cells):
        room = width - indent
        if len(message) + max(len(check) - checks, 0) > room >= _NARROWEST_MESSAGE:
            below_the_name = [""] if len(check) > checks else []
            message = ("\n" + " " * indent).join(below_the_name + textwrap.wrap(message, room))
        label = click.style(status.ljust(statuses), fg=_COLOURS[Status(status)] if number else None)
        yield f"{label}{table.ljust(tables)}{check.ljust(checks)}  {message}"


def summary(runs: Sequence[Run]) -> str:
    statuses = (result.status for run in runs for result in run.results)
    tally, cost = Counter(sorted(statuses, key=lambda status: status.rank)), Cost()
    for run in runs:
        cost.add(run.cost)
    spent = f"{cost.queries:,} {'query' if cost.queries == 1 else 'queries'}"
    spent += f", {count(cost.partitions_scanned, 'partition')} scanned"
    spent += f", {size(cost.bytes_billed)} billed" if cost.bytes_billed else ""
    outcomes = ", ".join(f"{number:,} {status}" for status, number in tally.items())
    return f"{count(len(runs), 'table')}: {outcomes} ({spent})"


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of work done. Shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
