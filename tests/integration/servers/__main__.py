"""Keeps one test server running until it is interrupted."""

import shlex
import signal
from contextlib import suppress

import click
from pydantic_core import to_json

from tests.integration.servers import KINDS, serve, variable
from tests.integration.servers.process import ServerError


@click.command()
@click.argument("name", type=click.Choice(KINDS))
def main(name):
    """Start a server and print the variable that makes the tests use it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), serve(name) as server:
            click.echo(f"export {variable(name)}={shlex.quote(to_json(server).decode())}")
            signal.pause()
    except ServerError as error:
        raise click.ClickException(str(error)) from None


main()
