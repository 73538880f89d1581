import sys
from pathlib import Path

import click

from tablewatch.checks.results import Status
from tablewatch.monitor.alerts.direct import send_now
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import PREVIEW
from tablewatch.monitor.alerts.writer import Writer
from tablewatch.monitor.cli.options import config_option, now
from tablewatch.monitor.commands.session import session_of
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.model.errors import UserError


@click.command()
@click.argument("name", metavar="TABLE")
@click.option(
    "--severity",
    type=click.Choice(["fail", "warn", "error"], case_sensitive=False),
    default="fail",
    show_default=True,
    help="The severity to route by.",
)
@config_option
def command(name: str, severity: str, config_path: Path) -> None:
    """Send a test alert along a table's routes, those that escalate too.

    Exits with 1 if it did not arrive everywhere.
    """
    at = now()
    config = configuration.load(config_path)
    with session_of(config, at) as session:
        table = session.table(name)
    settings = config.alerts.served_at(config.listen)
    if settings.all_receivers.keys() == {PREVIEW}:
        raise UserError('there is nowhere to send it: set "alerts.slack" or "alerts.receivers"')
    status = Status(severity)
    escalations = [to for to, _ in settings.escalations(table, status)]
    everywhere = dict.fromkeys(settings.route(table, status) + escalations)
    route = [to for to in everywhere if to.receiver != PREVIEW]
    alert = Writer(settings, Lineage({table.unique_name: table})).test(table, status, at)
    failures = send_now(settings, route + settings.unrouted, alert, at)
    if not failures:
        click.echo(f"{table.unique_name} has no route: its alerts show only on the status page")
    for destination, failure in failures.items():
        click.echo(f"{destination}: not sent: {failure}" if failure else f"{destination}: sent")
    sys.exit(0 if failures and not any(failures.values()) else 1)
