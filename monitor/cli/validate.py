from pathlib import Path

import click

from tablewatch.checks.names import is_glob
from tablewatch.checks.wording import count
from tablewatch.monitor.cli.options import config_option
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.config.links import Targets
from tablewatch.monitor.discovery.entries import has_blanks


@click.command()
@config_option
def command(config_path: Path) -> None:
    """Check the configuration, without connecting to any source."""
    config = configuration.load(config_path)
    references = Targets(config.tables)
    for table in config.tables:
        for other in table.upstream:
            if why := references.complaint(other, table):
                click.echo(f"note: upstream of {table.name}, {why}", err=True)
    for report in config.dbt_reports:
        click.echo("\n".join(map(str, [*report.left_out, *report.replaced, report])), err=True)
    checks = sum(len(table.checks) for table in config.tables)
    may_grow = any(is_glob(table.name) or has_blanks(table) for table in config.tables)
    more = ", before any that are inferred" if may_grow else ""
    click.echo(
        f"{config_path} is valid: {count(len(config.sources), 'source')},"
        f" {count(len(config.tables), 'table')}, {count(checks, 'check')}{more}"
    )
