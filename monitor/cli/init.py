import os
import re
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from pydantic import ValidationError

from checks.wording import count
from monitor import config as configuration
from monitor import setup
from monitor.cli.options import config_option, now
from monitor.cli.output import progress
from monitor.config.document import Place
from monitor.config.explain import explain
from monitor.config.writer import to_yaml, write
from monitor.engines import SOURCES
from monitor.engines.source import Source
from monitor.errors import UserError
from monitor.runner import Runner
from monitor.setup import location as locations
from monitor.store import Store

_HEADER = """Partitions and keys are guesses: read them, and fit "due_after" to each job.
Next: tablewatch check"""


@click.command(
    help=f"""Find a source's tables and write a configuration.

    SOURCE is {locations.FORMS}; a URL's query sets more keys. With no SOURCE, the tables are added
    to a configuration that so far has only sources.
    """
)
@click.argument("location", metavar="[SOURCE]", required=False)
@config_option
@click.option("--tables", "globs", multiple=True, default=["*"], help="Only tables like this glob.")
@click.option("--force", is_flag=True, help="Replace an existing configuration.")
def command(location: str | None, config_path: Path, globs: tuple[str, ...], force: bool) -> None:
    if config_path.is_dir():
        raise UserError(f"{config_path} is a folder: name the file to write with -c")
    if config_path.exists() and not location:
        existing = configuration.load(config_path, needs_tables=False)
        if existing.tables or not existing.sources:
            raise UserError(f"{config_path} must have sources and no tables, or name a SOURCE")
        tables = _tables(existing.sources, globs)
        text = config_path.read_text(encoding="utf-8-sig")
        text = f"{_without_empty_tables(text)}\n{to_yaml({'tables': tables}, _HEADER)}"
    elif config_path.exists() and not force:
        raise UserError(f"{config_path} exists: name another with -c, or replace it with --force")
    else:
        settings = locations.settings_for(
            location or locations.only_one_in(Path()), config_path.parent
        )
        name = "lake" if settings["type"] in ("parquet", "iceberg") else "warehouse"
        tables = _tables({name: _source(settings, config_path.parent)}, globs)
        text = to_yaml({"sources": {name: settings}, "tables": tables}, _HEADER)
    write(config_path, text)
    partitioned = sum("partition" in table for table in tables)
    keyed = sum(any(isinstance(check, dict) for check in table["checks"]) for table in tables)
    click.echo(
        f"Wrote {config_path}: {count(len(tables), 'table')}, {partitioned:,} with partitions and"
        f" {keyed:,} with a key.\n{_HEADER}"
    )


def _source(settings: dict[str, Any], folder: Path) -> Source:
    try:
        return SOURCES.parse(settings, Path(os.path.abspath(folder)))  # noqa: PTH100
    except ValidationError as error:
        model = SOURCES.model(settings["type"])
        problems = explain(error, model, settings, Place("SOURCE", 0), [])
        raise UserError("\n".join(map(str, problems))) from None


def _tables(sources: dict[str, Source], globs: tuple[str, ...]) -> list[setup.Entry]:
    entries: dict[str, setup.Entry] = {}
    with TemporaryDirectory() as scratch, closing(Store(f"{scratch}/state.db")) as store:
        runner = Runner(sources, store)
        for name in sources:
            found = setup.find(runner.engine(name), globs)
            with progress(f"Inspecting {name}", len(found)) as advance:
                proposed, skipped = setup.propose(runner.engine(name), name, found, now(), advance)
            for table, cause in skipped.items():
                click.echo(f"Left out {table}: {cause}", err=True)
            for entry in proposed:
                if len(sources) == 1:
                    del entry["source"]
                if entries.setdefault(entry["name"], entry) is not entry:
                    click.echo(f"Left out {entry['name']} in {name}: the name is taken", err=True)
    if not entries:
        raise UserError(f"found no tables like {' or '.join(globs)} in the source")
    return list(entries.values())


def _without_empty_tables(text: str) -> str:
    return re.sub(r"(?m)^tables: *(\[ *\])? *$\n?", "", text)
