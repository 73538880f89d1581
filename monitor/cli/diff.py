import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from tablewatch.checks import names
from tablewatch.checks.periods import ALL
from tablewatch.checks.wording import count, printable, size
from tablewatch.monitor.cli.columns import aligned
from tablewatch.monitor.cli.main import NOT_CHECKED
from tablewatch.monitor.cli.options import Parsed, config_option, format_option, now
from tablewatch.monitor.cli.output import progress
from tablewatch.monitor.commands.diff.compare import Request, compare
from tablewatch.monitor.commands.diff.difference import Difference
from tablewatch.monitor.commands.diff.notice import Notice
from tablewatch.monitor.commands.diff.sides import find_pair
from tablewatch.monitor.commands.diff.statements import Tolerance
from tablewatch.monitor.commands.session import session_of
from tablewatch.monitor.config import loader as configuration

_MOST_PARTITIONS_SHOWN = 31


def _columns(text: str) -> list[str]:
    """A comma inside double quotes is part of a name."""
    columns = [""]
    for character in text:
        if character == "," and columns[-1].count('"') % 2 == 0:
            columns.append("")
        else:
            columns[-1] += character
    return [name for name in map(str.strip, columns) if names.split(name)]


def _tolerance(text: str) -> Tolerance:
    relative = text.strip().endswith("%")
    try:
        amount = float(text.strip().removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ValueError(f'"{text}" is not a tolerance: write it like 0.001, 1e-9 or 0.1%')
    return Tolerance(amount / 100 if relative else amount, relative)


_COLUMNS = Parsed("columns", _columns)


@click.command()
@click.argument("a")
@click.argument("b")
@config_option
@click.option("--key", type=_COLUMNS, multiple=True, help="Columns that identify a row.")
@click.option("--ignore", type=_COLUMNS, multiple=True, help="Columns to leave out.")
@click.option("--tolerance", type=Parsed("amount", _tolerance), help="For floats: 1e-9, or 0.1%.")
@click.option("--from", "first", metavar="LABEL", help="The first partition to compare.")
@click.option("--to", "last", metavar="LABEL", help="The last partition to compare.")
@click.option("--where", metavar="SQL", help="Compare only the rows that meet this condition.")
@click.option("--source", metavar="NAME", help="Where the tables are, if neither is watched.")
@click.option("--notify", is_flag=True, help="Post the verdict to the table's Slack channels.")
@format_option
def command(
    a: str,
    b: str,
    config_path: Path,
    key: tuple[list[str], ...],
    ignore: tuple[list[str], ...],
    tolerance: Tolerance | None,
    first: str | None,
    last: str | None,
    where: str | None,
    source: str | None,
    notify: bool,
    output_format: str,
) -> None:
    """Compare two tables. Exits with 1 if they differ."""
    at = now()
    keys, ignored = ([name for listed in option for name in listed] for option in (key, ignore))
    whole = configuration.load(config_path, needs_tables=False) if notify else None
    config = whole or configuration.load_for_checks(config_path, needs_tables=False)
    with session_of(config, at) as session:
        pair = find_pair((a, b), source, session.runner.tables, config.sources)
        request = Request(pair, keys, ignored, tolerance, first, last, where)
        notice = Notice(whole.alerts, pair.template) if whole else None
        with progress("Comparing", 1) as advance:
            engines = [session.runner.engines.get(each) for each in pair.sources]
            difference = compare(engines, request, at, advance)
    click.echo(json.dumps(difference.as_json()) if output_format == "json" else _text(difference))
    failures = notice.post(difference, at) if notice else []
    for failure in failures:
        click.echo(failure, err=True)
    sys.exit(1 if not difference.same else NOT_CHECKED if failures else 0)


def _text(difference: Difference) -> str:
    shown = {label: t for label, t in difference.partitions.items() if label != ALL.label}
    notes = []
    if len(shown) > _MOST_PARTITIONS_SHOWN:
        shown = {label: tally for label, tally in shown.items() if tally.differs}
        if hidden := len(difference.partitions) - len(shown):
            notes.append(f"Not listed: {count(hidden, 'partition')} with no difference.")
    rows = [(label, *vars(t).values()) for label, t in {**shown, "all": difference.total}.items()]
    heads = ("PARTITION", "ROWS IN A", "ROWS IN B", "ONLY IN A", "ONLY IN B", "CHANGED")
    billed = difference.cost.bytes_billed
    sections = [
        difference.schema_changes and ["SCHEMA", *difference.schema_changes],
        [*_table(heads, rows), *notes],
        _table(("COLUMN", "CHANGED"), difference.changes.most_common()),
        [difference.verdict + (f" ({size(billed)} billed)" if billed else "")],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Each row is a name and some counts. No lines if there are no rows."""
    cells = [[str(name), *(f"{n:,}" for n in counts)] for name, *counts in rows]
    return aligned(headings, cells) if rows else []
