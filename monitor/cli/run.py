import os
import signal
import sys
import threading
from pathlib import Path

import click

from checks.fields import HostPort, parse_address
from monitor.cli.options import Parsed, config_option, now

_EXIT_SECONDS = 9

listen_option = click.option(
    "--listen",
    type=Parsed("host:port", parse_address),
    envvar="TABLEWATCH_LISTEN",
    help="Serve here instead of at the configured address.",
)


@click.command()
@config_option
@listen_option
@click.option("--state", envvar="TABLEWATCH_STATE", help="Use this store instead: a path or a URL.")
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    envvar="TABLEWATCH_LOG_FORMAT",
    show_default=True,
)
def command(config_path: Path, listen: HostPort | None, state: str | None, log_format: str) -> None:
    """Run the daemon: checks, alerts, metrics and the status page."""
    serve(config_path, listen, state, log_format)


def serve(path: Path, listen: HostPort | None, state: str | None, log_format: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # there is nothing to finish while starting
        signal.signal(number, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from monitor.daemon import Daemon, logs

    logs.configure(log_format)
    daemon = Daemon(path, now, listen, state)

    def stop(*_: object) -> None:
        daemon.ask_to_stop()
        # Every write is a transaction, so whatever still hangs by then can be abandoned.
        threading.Timer(_EXIT_SECONDS, os._exit, [0]).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    signal.signal(signal.SIGHUP, lambda *_: daemon.ask_to_reload())
    daemon.serve()
    os._exit(0)  # a normal exit would wait for the threads of a source that hangs
