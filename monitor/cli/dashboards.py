from pathlib import Path

import click

from tablewatch.dashboards import selector
from tablewatch.monitor.cli.options import Parsed
from tablewatch.monitor.model.errors import UserError


@click.command("dashboards", context_settings={"show_default": True})
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.",
)
@click.option(
    "--prometheus-url", default="http://prometheus:9090", help="Where Grafana finds Prometheus."
)
@click.option(
    "--dashboards-path",
    default="/var/lib/grafana/dashboards",
    help="Where Grafana finds the dashboards folder.",
)
@click.option(
    "--selector",
    type=Parsed("matchers", selector.parse),
    default='job=~".*tablewatch.*"',
    help="Label matchers that pick tablewatch's scrape targets in the rules.",
)
@click.option("--runbook-url", default="docs/runbook.md", help="Where the rules link to.")
def command(out: Path, **options: str) -> None:
    """Write Grafana dashboards and Prometheus rules."""
    from tablewatch.dashboards.files import files

    for name, text in files(**options).items():
        path = out / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        except OSError as error:
            raise UserError(
                f"cannot write {path}: {error.strerror}. Give --out a folder you can write to."
            ) from error
        click.echo(path)
