import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from tablewatch.checks.wording import count, listing, printable
from tablewatch.monitor.cli.options import at_option, config_option
from tablewatch.monitor.cli.output import progress
from tablewatch.monitor.commands.init import location as locations
from tablewatch.monitor.commands.init.database_url import VariableReference
from tablewatch.monitor.commands.init.dbt_project import DbtAddition, standing_in_for
from tablewatch.monitor.commands.init.draft import Draft, load
from tablewatch.monitor.commands.init.search import EVERY_TABLE, Request, open_search
from tablewatch.monitor.commands.init.sources import name_for
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.dbt.profile import is_project, project_around
from tablewatch.monitor.discovery.tables import Discovery
from tablewatch.monitor.model.errors import UserError

_MOST_NAMED = 8
_LOOSENED = {
    "skip_checks": "Empty partitions are allowed",
    "row_count": "The row count is loosened",
}


@click.command(
    help=f"""Find a source's tables and write a configuration, or add to one.

    SOURCE is {locations.FORMS}; a URL's query sets more keys. With no SOURCE, the tables of the
    configuration's own sources are added.
    """
)
@click.argument("location", metavar="[SOURCE]", required=False)
@config_option
@at_option
@click.option(
    "--tables", "globs", multiple=True, default=EVERY_TABLE, help="Only tables like this glob."
)
@click.option("--afresh", is_flag=True, help="Forget what was inferred for these tables.")
@click.option("--force", is_flag=True, help="Replace an existing configuration, and start afresh.")
def command(
    location: str | None,
    config_path: Path,
    at: datetime,
    globs: tuple[str, ...],
    afresh: bool,
    force: bool,
) -> None:
    if config_path.is_dir():
        raise UserError(f"{config_path} is a folder: name the file to write with -c")
    is_kept = config_path.exists() and not (force and location)
    if not (location or is_kept):
        location = locations.only_one_in(Path())
    if location and is_project(project := Path(location).expanduser()):
        if globs != EVERY_TABLE:
            raise UserError('a manifest lists its own tables: leave some out with "exclude"')
        _add_dbt_project(project, config_path, is_kept)
    else:
        _add_tables(location, config_path, is_kept, Request(globs, at, afresh, force))
    click.echo(f"Next: {_command_line(config_path, 'check')}")


def _add_tables(location: str | None, path: Path, is_kept: bool, request: Request) -> None:
    existing = load(path) if is_kept else Config()
    draft, sources, one_table = Draft(path, is_kept), list(existing.sources), []
    if location or not sources:
        location = location or locations.only_one_in(Path())
        settings = locations.settings_for(location, path.parent)
        sources = [_add_source(settings, draft, existing)]
        if settings["type"] == "parquet" and request.globs == EVERY_TABLE:
            one_table = locations.as_one_table(location)
    advice = f"If the folder is itself one table, run: {_command_line(path, 'init', *one_table)}"
    new_globs = {source: draft.add_globs(request.globs, source, existing) for source in sources}

    with open_search(draft.load(), request, _warn) as search:
        sizes = {source: search.count_tables(source) for source in sources}
        if not any(sizes.values()):
            hint = f". {advice}{' --force' if request.force else ''}" if one_table else ""
            if location and (project := project_around(Path(location))):
                hint = f". For its dbt project, run: {_command_line(path, 'init', str(project))}"
            raise UserError(
                f"found no tables like {' or '.join(request.globs)} in the source{hint}"
            )
        for source in sources:
            with progress(f"Inspecting {source}", sizes[source]) as advance:
                search.inspect(source, advance)
            for glob in new_globs[source]:
                draft.exclude(glob, source, search.unreadable(source, glob))
        is_one_table = bool(one_table) and search.tables_are_alike(sources[0])
    draft.save()
    click.echo(f"{draft.outcome}: " + "\n".join(_summary(list(search.found.values()))))
    if is_one_table:
        click.echo(f"The tables all have the same columns. {advice} --force")


def _add_source(settings: dict[str, Any], draft: Draft, existing: Config) -> str:
    name = name_for(settings, draft.path.parent, existing.sources)
    if name not in existing.sources:
        draft.add_source(name, settings)
    if isinstance(variable := settings.get("password"), VariableReference):
        click.echo(f"The password is not written down: it will be read from {variable}.")
    return name


def _add_dbt_project(project: Path, path: Path, is_kept: bool) -> None:
    """It connects to nothing, since a secret may have no variable yet."""
    addition, draft = DbtAddition(project, path.parent), Draft(path, is_kept)
    with standing_in_for(addition.unset):
        position = addition.add_to(draft, load(path) if is_kept else Config())
        report = draft.load().dbt_reports[position]
    addition.require_same_adapter(report)
    draft.save()
    for each in report.left_out[:_MOST_NAMED]:
        click.echo(each, err=True)
    if (more := len(report.left_out) - _MOST_NAMED) > 0:
        click.echo(f'"tablewatch validate" lists {more:,} more.', err=True)
    click.echo(f'{draft.outcome}, for the target "{addition.target.name}": {report}.')
    for variable, content in addition.unset.items():
        click.echo(f"Set {variable} to {content}.")


def _command_line(path: Path, *arguments: str) -> str:
    option = [] if path == Path("tablewatch.yaml") else ["-c", str(path)]
    return shlex.join(["tablewatch", *arguments, *option])


def _warn(message: str) -> None:
    click.echo(printable(message), err=True)


def _summary(found: list[Discovery]) -> Iterator[str]:
    tables = [t for each in found for n, t in each.tables.items() if n not in each.inspector.errors]
    partitioned = sum(bool(table.partition) for table in tables)
    keyed = sum(any(check.type == "duplicates" for check in table.checks) for table in tables)
    linked = sum(bool(table.upstream) for table in tables)
    yield (
        f"{count(len(tables), 'table')}, {partitioned:,} with partitions, {keyed:,} with a key"
        f" and {linked:,} with an upstream."
    )
    for key, what in _LOOSENED.items():
        loosened = [
            name
            for each in found
            for name in each.tables
            if each.inferred_settings(name) and key in each.inspector.inferred[name].reasons
        ]
        if loosened:
            names = printable(listing(loosened, _MOST_NAMED))
            yield f"{what} in {names}, whose history would have cried wolf."
    yield '"tablewatch plan" shows what was inferred, and "tablewatch coverage" what is missed.'
