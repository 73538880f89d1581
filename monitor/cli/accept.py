from pathlib import Path

import click

from tablewatch.checks.names import fits
from tablewatch.checks.table import Table
from tablewatch.checks.wording import count, listing, moment, printable
from tablewatch.monitor.cli.options import author_option, config_option, now
from tablewatch.monitor.commands.session import Session, open_session, open_store
from tablewatch.monitor.model.errors import SourceError, UserError
from tablewatch.monitor.store import accepted
from tablewatch.monitor.triage import accept
from tablewatch.monitor.triage.responder import Responder


@click.command()
@click.argument("name", required=False, metavar="[TABLE_GLOB]")
@click.argument("labels", nargs=-1, metavar="[PARTITION]...")
@click.option("--partition", "more_labels", multiple=True, hidden=True)  # as `wait` spells it
@click.option("--check", metavar="NAME", help="Accept what a check such as schema now sees.")
@click.option("--column", metavar="NAME", help="Accept what profile found in it as the new normal.")
@click.option("--reason", help="Why. It shows in the alert and on the status page.")
@click.option("--list", "show_list", is_flag=True, help="List what has been accepted.")
@click.option("--remove", is_flag=True, help="Have these partitions judged again.")
@author_option
@config_option
def command(
    name: str | None,
    labels: tuple[str, ...],
    more_labels: tuple[str, ...],
    check: str | None,
    column: str | None,
    reason: str | None,
    show_list: bool,
    remove: bool,
    author: str,
    config_path: Path,
) -> None:
    """Mark partitions as known gaps. FIRST..LAST is a range.

    With no partition, accept that a table has vanished from under a glob.

    \b
    tablewatch accept sales.orders 2026-06-30 --reason 'the shop was shut'
    tablewatch accept 'sales.*' 2026-12-24..2026-12-26 --reason 'Christmas'
    """
    labels += more_labels
    if show_list or not (name or labels or check or column or reason or remove):
        _list(config_path, name)
        return
    if name is None or (labels and check) or (remove and not labels):
        raise click.UsageError("name a table, and either its partitions or a --check to accept")
    if column and (check or remove or len(labels) > 1):
        raise click.UsageError("--column takes a table, and at most the finding's partition")
    reason = printable(reason or "").strip()
    if not remove and not reason:
        raise click.UsageError("say why, with --reason")
    with open_session(config_path, now()) as session:
        by, tables = Responder(session.runner.store, author, now()), session.select([name])
        watched = session.runner.tables
        if column:
            table = session.table(name)
            _require_column(session, table, column)
            label = next(iter(labels), None)
            where = listing(
                accept.accept_finding(by, watched, table, column, label, reason), first=True
            )
            click.echo(f"What profile found in {column} is now normal for {where}.")
        elif check:
            names = [each.unique_name for each in accept.accept_check(by, tables, check, reason)]
            click.echo(f"{check} will expect what it next sees in {listing(names, first=True)}.")
        elif remove:
            click.echo(f"{accept.judge_again(by, watched, tables, labels)} will be judged again.")
        elif labels:
            _report(session, tables, accept.accept_partitions(by, watched, tables, labels, reason))
        else:
            for table in accept.accept_vanished(by, tables, reason):
                click.echo(f"Accepted that {table.unique_name} is gone. It is no longer watched.")


def _report(session: Session, named: list[Table], gaps: accept.Gaps) -> None:
    just_one = sum(map(len, gaps.partitions.values())) == 1
    click.echo(f"Accepted {gaps} as {'a known gap' if just_one else 'known gaps'}.")
    if effects := sorted(gaps.partitions.keys() - {table.unique_name for table in named}):
        click.echo(f"The fault had spread to {listing(effects, 8, first=True)}.")
    if gaps.left_out:
        tables, names = count(len(gaps.left_out), "table"), listing(gaps.left_out, first=True)
        click.echo(f"note: left out {tables} with no such partitions: {names}", err=True)
    name, labels = next(iter(gaps.partitions.items()))
    _note_if_not_due(session.table(name), labels[-1])


def _require_column(session: Session, table: Table, column: str) -> None:
    """A misspelt column would accept nothing, and say nothing."""
    layout = session.runner.engines.get(table.source).describe([table], now())[table.name]
    if isinstance(layout, SourceError):
        raise layout
    try:
        layout.facts.schema.find(column)
    except ValueError as error:
        raise UserError(f"{table.unique_name}: {error}") from None


def _note_if_not_due(table: Table, label: str) -> None:
    """A planned gap and a mistyped year look alike."""
    calendar = table.calendar
    if (newest := calendar.due_partitions(now()).newest) and calendar.parse(label) > newest:
        click.echo(f"note: {label} is not due yet; if it is a typo, use --remove", err=True)


def _is_named(table_id: str, glob: str) -> bool:
    return any(fits(table_id, each) for each in (glob, f"*:{glob}", f"*:main.{glob}"))


def _list(path: Path, name: str | None) -> None:
    with open_store(path) as store:
        found = {t: rows for t, rows in accepted.load(store).items() if _is_named(t, name or "*")}
    for each in (each for rows in found.values() for each in rows):
        what = "gone" if each.of_vanishing else each.partition_label or f"check {each.check_name}"
        table = each.table_id.removeprefix(":")
        author = f"  by {each.author}" if each.author else ""
        click.echo(printable(f"{table}  {what}  {moment(each.accepted_at)}  {each.reason}{author}"))
    if not found:
        click.echo("Nothing has been accepted.")
