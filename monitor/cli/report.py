import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import click

from tablewatch.monitor.cli.columns import aligned
from tablewatch.monitor.cli.options import Parsed, config_option, formats_option, now
from tablewatch.monitor.commands.session import open_store
from tablewatch.monitor.model.reliability import Report
from tablewatch.monitor.reliability import wording
from tablewatch.monitor.reliability.report import parse_day, report

_MOST_ROWS = 50
_DAY = Parsed("date", lambda text: parse_day(text, now()))


@click.command()
@click.option(
    "--since", type=_DAY, help="The first day, in UTC, or an age such as 7d.  [default: 30 days]"
)
@click.option("--until", type=_DAY, help="The last day.  [default: today]")
@formats_option("text", "json", "html")
@config_option
def command(since: date | None, until: date | None, output_format: str, config_path: Path) -> None:
    """Report on reliability by tier, owner and table, from what the daemon has recorded."""
    with open_store(config_path) as store:
        found = report(store, now(), since, until)
    if output_format == "json":
        click.echo(json.dumps(wording.as_json(found)))
    elif output_format == "html":
        from tablewatch.monitor.web.reliability import standalone

        click.echo(standalone(found))
    else:
        click.echo("\n".join(_as_text(found)))


def _as_text(found: Report) -> Iterator[str]:
    yield f"Reliability from {found.since} to {found.until}"
    if not found.tables:
        yield 'Nothing is recorded for these days. Only "tablewatch run" records.'
        return
    yield from wording.summary(found)
    for heading, figures in found.breakdowns.items():
        rows = [[each.name, *wording.cells(each)] for each in figures[:_MOST_ROWS]]
        yield ""
        yield from aligned([heading, *wording.HEADINGS], rows)
        if len(figures) > _MOST_ROWS:
            yield f"and {len(figures) - _MOST_ROWS:,} more, which the other formats list"
    if found.noisiest:
        rows = [[f"{n.check} on {n.table}", f"{n.incidents:,}"] for n in found.noisiest]
        yield ""
        yield from aligned(["Noisiest checks", "Incidents"], rows)
