"""Installs with no extras into an empty environment, and runs away from the checkout."""

import sys

import pytest

from tests.integration.servers.process import (
    CHECKOUT,
    answers,
    free_port,
    output_of,
    program,
    running,
)


def wheel(folder):
    # By way of the source distribution, so that a file missing from either shows.
    output_of(program("uv"), "build", "--out-dir", folder / "dist", CHECKOUT)
    [built] = (folder / "dist").glob("*.whl")
    return built


def git_url(_):
    """The last commit, not the working tree."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_and_serves_its_pages(source, tmp_path):
    venv = tmp_path / "venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", venv)
    install = [program("uv"), "pip", "install", "--python", venv]
    output_of(*install, "-c", CHECKOUT / "constraints.txt", source(tmp_path), cwd=tmp_path)
    tablewatch = venv / "bin/tablewatch"

    address = f"127.0.0.1:{free_port()}"
    with running(
        [tablewatch, "demo", "--listen", address],
        log=tmp_path / "log",
        ready=answers(f"http://{address}/api/results", '"fail"'),
        cwd=tmp_path,
    ) as demo:
        assert answers(f"http://{address}/", "</html>")(), demo.output
        assert answers(f"http://{address}/metrics", "tablewatch_check_status{")(), demo.output
        assert answers(f"http://{address}/static/style.css", "{")(), demo.output
    assert demo.returncode == 0, demo.output

    output_of(tablewatch, "dashboards", "--out", "grafana", cwd=tmp_path)
    assert list(tmp_path.glob("grafana/dashboards/*.json"))
