from pathlib import Path

import click

from tablewatch.checks.wording import moment
from tablewatch.monitor.cli.options import author_option, config_option, now
from tablewatch.monitor.commands.session import open_store
from tablewatch.monitor.triage.respond import acknowledge
from tablewatch.monitor.triage.responder import Responder


@click.command()
@click.argument("id", type=int)
@author_option
@config_option
def command(id: int, author: str, config_path: Path) -> None:
    """Say that you have an incident. It stops reminding and escalating until it gets worse."""
    with open_store(config_path) as store:
        by = Responder(store, author, now())
        taken = acknowledge(by, id)
    if taken.at == by.now:
        click.echo(f"Incident {id} is acknowledged by {taken.author}.")
    else:
        click.echo(f"Incident {id} was already acknowledged by {taken.author}, {moment(taken.at)}.")
