from datetime import timedelta
from pathlib import Path

import click

from tablewatch.checks.fields import parse_duration
from tablewatch.checks.wording import count, duration, moment, printable
from tablewatch.monitor.cli.options import Parsed, author_option, config_option, now
from tablewatch.monitor.commands.session import open_session, open_store
from tablewatch.monitor.store import silences
from tablewatch.monitor.triage.responder import Responder
from tablewatch.monitor.triage.silence import end_silences, silence


@click.command()
@click.argument("glob", required=False, metavar="[TABLE_GLOB]")
@click.option(
    "--for",
    "--duration",
    "length",
    type=Parsed("duration", parse_duration),
    help="How long, such as 4h or 2d.",
)
@click.option("--check", metavar="NAME", help="Mute only this check.")
@click.option("--reason", help="Why. It shows on the status page.")
@click.option("--list", "listing", is_flag=True, help="List the silences in force.")
@click.option("--remove", metavar="ID_OR_GLOB", help="End a silence now.")
@author_option
@config_option
def command(
    glob: str | None,
    length: timedelta | None,
    check: str | None,
    reason: str | None,
    listing: bool,
    remove: str | None,
    author: str,
    config_path: Path,
) -> None:
    """Mute alerts for a time. Checks go on, and what still fails at the end is announced.

    \b
    tablewatch silence 'telemetry_stable.*' --for 4h --reason 'backfill'
    """
    if sum((glob is not None, listing, remove is not None)) > 1:
        raise click.UsageError("give only one of TABLE_GLOB, --list and --remove")
    if glob is not None:
        if not length or not (reason and reason.strip()):
            raise click.UsageError("a silence needs --for, longer than 0s, and --reason")
        _add(config_path, author, glob, length, reason, check)
    elif (length, reason, check) != (None, None, None):
        raise click.UsageError("name the tables to silence, such as 'sales.*'")
    elif remove is not None:
        _remove(config_path, author, remove)
    else:
        _list(config_path)


def _add(
    path: Path, author: str, glob: str, length: timedelta, reason: str, check: str | None
) -> None:
    with open_session(path, now()) as session:
        by = Responder(session.runner.store, author, now())
        added = silence(by, session.runner.tables, glob, length, reason, check)
        tables = count(len(session.select([glob])), "table")
    muted = f"{check} in {tables}" if check else tables
    click.echo(f"Silence {added.id} mutes {muted} until {moment(added.ends_at)}.")


def _remove(path: Path, author: str, wanted: str) -> None:
    with open_session(path, now(), needs_tables=False) as session:
        by = Responder(session.runner.store, author, now())
        ended = end_silences(by, session.runner.tables, wanted)
    click.echo(f"Removed {count(len(ended), 'silence')}. What still fails will be announced.")


def _list(path: Path) -> None:
    at = now()
    with open_store(path) as store:
        found = silences.active(store, at)
    for each in found:
        until = f"until {moment(each.ends_at)} ({duration(each.ends_at - at)} left)"
        author = f"  by {each.author}" if each.author else ""
        click.echo(printable(f"{each.id}  {each.scope}  {until}  {each.reason}{author}"))
    if not found:
        click.echo("No silence is in force.")
