import json

import click

from tablewatch.monitor.config.daemon import json_schema


@click.command()
def command() -> None:
    """Print the configuration's JSON Schema, for editors."""
    click.echo(json.dumps(json_schema(), indent=1))
