"""The image and the Compose stack, as far as they can be tried with no container engine."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.integration.servers.process import (
    CHECKOUT,
    answers,
    free_port,
    output_of,
    program,
    running,
)

DOCKERFILE = CHECKOUT / "deploy/container/Dockerfile"
COMPOSE = CHECKOUT / "deploy/compose"
TABLEWATCH = Path(sys.executable).with_name("tablewatch")


def instructions(keyword):
    """What follows each use of a keyword in the Dockerfile."""
    text = DOCKERFILE.read_text().replace("\\\n", "")
    return re.findall(rf"^{keyword} +(.*)$", text, re.MULTILINE)


def copy_build_context(folder):
    """.dockerignore leaves out everything but the names that it lists."""
    folder.mkdir()
    for name in re.findall(r"^!(.*)$", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def services():
    """The stack as Compose itself validates and expands it."""
    compose = program("docker-compose", "compose")
    stack = output_of(compose, "--file", COMPOSE / "compose.yaml", "config", "--format=json")
    return json.loads(stack)["services"]


@pytest.fixture(scope="module")
def generated(services, tmp_path_factory):
    """The volume that the `dashboards` service fills."""
    volume = tmp_path_factory.mktemp("generated")
    mount = mount_point(services["dashboards"])
    command = [word.replace(mount, str(volume)) for word in services["dashboards"]["command"]]
    output_of(TABLEWATCH, *command)
    return volume


def mount_point(service):
    [target] = (mount["target"] for mount in service["volumes"] if mount["source"] == "generated")
    return target


def test_the_dockerfile_has_no_lint():
    options = [
        "--slow-checks=off",
        "--fail-level=warning",
        "--format=json",
        f"--context={CHECKOUT}",
    ]
    report = json.loads(output_of(program("tally", "tally"), "lint", *options, DOCKERFILE))
    assert report["files_scanned"] == 1


def test_nothing_runs_as_root_writes_its_image_or_listens_beyond_the_host(services):
    assert instructions("USER") == ["10001:10001"]
    for service in services.values():
        assert service["read_only"]
        assert "user" not in service
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_the_install_steps_give_a_demo_that_passes_the_health_check(services, tmp_path):
    base, installed = tmp_path / "base", tmp_path / "opt"
    output_of(sys.executable, "-m", "venv", base)
    arguments = dict(argument.split("=") for argument in instructions("ARG"))
    context = copy_build_context(tmp_path / "src")
    output_of(
        "sh",
        "-c",
        instructions("RUN")[0].replace("/opt/tablewatch", str(installed)),
        env=arguments | {"PATH": f"{base / 'bin'}:{os.defpath}"},
        cwd=context,
    )
    # The final stage keeps neither.
    shutil.rmtree(context)
    shutil.rmtree(base)
    python = installed / "bin/python"
    output_of(python, "-c", "import fsspec, psycopg, pyiceberg, trino")

    address = f"127.0.0.1:{free_port()}"

    def here(word):
        return re.sub(r"[\d.]+:9877", address, word).replace("/var/lib/tablewatch", str(tmp_path))

    [entrypoint] = json.loads(instructions("ENTRYPOINT")[0])
    command = [installed / "bin" / entrypoint, *map(here, services["tablewatch"]["command"])]
    _, *health_check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])
    # The second start is a restart of the container, which finds its own data.
    for _ in range(2):
        ready = answers(f"http://{address}/readyz")
        with running(command, log=tmp_path / "log", ready=ready, cwd=tmp_path) as demo:
            output_of(python, *map(here, health_check))
        assert demo.returncode == 0, demo.output


def test_prometheus_loads_the_generated_rules(services, generated, tmp_path):
    config = (COMPOSE / "prometheus.yml").read_text()
    local = tmp_path / "prometheus.yml"
    local.write_text(config.replace(mount_point(services["prometheus"]), str(generated)))
    assert "1 rule files found" in output_of(program("promtool"), "check", "config", local)


def test_grafana_is_pointed_at_the_dashboards_and_at_prometheus(services, generated):
    grafana = services["grafana"]

    def in_volume(path):
        return generated / Path(path).relative_to(mount_point(grafana))

    def provisioned(folder, key):
        provisioning = in_volume(grafana["environment"]["GF_PATHS_PROVISIONING"])
        [file] = provisioning.glob(f"{folder}/*.yaml")
        [entry] = yaml.safe_load(file.read_text())[key]
        return entry

    assert list(in_volume(provisioned("dashboards", "providers")["options"]["path"]).glob("*.json"))
    url = urlsplit(provisioned("datasources", "datasources")["url"])
    assert url.port in [port["target"] for port in services[url.hostname]["ports"]]
