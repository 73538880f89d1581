import threading
import time
from pathlib import Path

import click

from tablewatch.checks.fields import HostPort
from tablewatch.monitor.cli.options import now
from tablewatch.monitor.cli.output import show_results
from tablewatch.monitor.cli.run import listen_option, log_format_option, serve
from tablewatch.monitor.commands.demo import warehouse as demo
from tablewatch.monitor.commands.session import session_of
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.daemon.logs import log_errors

_LOAD_SECONDS = 300


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path),
    default="tablewatch-demo",
    show_default=True,
    help="Where to build it.",
)
@listen_option
@log_format_option
@click.option("--once", is_flag=True, help="Check once and stop, instead of running the daemon.")
def command(folder: Path, listen: HostPort | None, log_format: str, once: bool) -> None:
    """Build a small warehouse with planted faults, and watch it."""
    at = now()
    path = demo.prepare(folder, at)
    click.echo(f"Built a warehouse with five planted faults. Its configuration is {path}\n")
    config = configuration.load(path)
    with session_of(config, at) as session:
        show_results(session.runner.run(session.select([]), at))
    if not once:
        click.echo("\nNew rows arrive every 5 minutes. What you repair stays repaired.")
        click.echo(f"Watching. Open http://{listen or config.listen}; Ctrl-C stops.\n")
        threading.Thread(target=_keep_loading, args=[folder], daemon=True).start()
        serve(path, listen, None, log_format)


def _keep_loading(folder: Path) -> None:
    while True:
        time.sleep(_LOAD_SECONDS)
        with log_errors("load the demo's new rows"):  # someone may have the warehouse open
            demo.load(folder, now())
