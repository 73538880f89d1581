import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tablewatch.dashboards.files import all_dashboards
from tablewatch.dashboards.operations import operations
from tablewatch.dashboards.promql import Scope
from tablewatch.dashboards.rules import rules
from tablewatch.monitor.cli.dashboards import command
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.model.errors import UserError

ROOT = Path(__file__).parents[2]
DASHBOARDS = {each["uid"]: each for each in all_dashboards()}
every_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=list(DASHBOARDS))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_output_is_byte_identical_from_process_to_process(tmp_path, monkeypatch):
    script = "from monitor.cli.dashboards import command; command()"
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        subprocess.run([sys.executable, "-c", script, "--out", tmp_path / seed], check=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert sorted(contents(tmp_path / "1")) == [
        "dashboards/airflow-operations.json",
        "dashboards/tablewatch-cost.json",
        "dashboards/tablewatch-health.json",
        "dashboards/tablewatch-operations.json",
        "dashboards/tablewatch-reliability.json",
        "dashboards/tablewatch-table.json",
        "provisioning/dashboards/tablewatch.yaml",
        "provisioning/datasources/tablewatch.yaml",
        "rules/tablewatch.yaml",
    ]


def test_options_reach_the_files(tmp_path):
    options = ["--prometheus-url", "http://p:1", "--dashboards-path", "/d", "--selector", 'a="b"']
    CliRunner().invoke(command, ["--out", str(tmp_path), *options, "--runbook-url", "http://r"])
    written = {
        name: yaml.safe_load(text) for name, text in contents(tmp_path).items() if "yaml" in name
    }
    source = written["provisioning/datasources/tablewatch.yaml"]["datasources"][0]
    provider = written["provisioning/dashboards/tablewatch.yaml"]["providers"][0]
    assert (source["url"], provider["options"]["path"]) == ("http://p:1", "/d")
    for rule in written["rules/tablewatch.yaml"]["groups"][0]["rules"]:
        assert set(re.findall(r"\{(.*?)\}", rule["expr"])) == {'a="b"'}
        assert rule["annotations"]["runbook_url"].startswith("http://r#")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("job=foo", 'job="foo"'),
        ("{job=~foo.*|bar, env != 'a,b',}", 'job=~"foo.*|bar", env!="a,b"'),
        (r'a=~x\.y,b=~"x\.y",c=~"x\\.y",d=~`x\.y`', ", ".join(rf'{n}=~"x\\.y"' for n in "abcd")),
        (r'a="",b="\""', r'a="", b="\""'),
        (r"a=~\pL[[:digit:]]", r'a=~"\\pL[[:digit:]]"'),
    ],
)
def test_a_selector_is_taken_as_meant(tmp_path, given, meant):
    CliRunner().invoke(command, ["--out", str(tmp_path), "--selector", given])
    written = yaml.safe_load((tmp_path / "rules/tablewatch.yaml").read_text())
    assert written == rules(meant, "docs/runbook.md")


@pytest.mark.parametrize(
    "given",
    ["", "foo", "a=", "a==b", 'a="b', "a=b c=d", "up{a=b}", "__name__=up", "a=~*b", "a=~(?!b)"],
)
def test_what_is_no_selector_is_refused(tmp_path, given):
    done = CliRunner().invoke(command, ["--out", str(tmp_path), "--selector", given])
    assert (done.exit_code, "--selector" in done.stderr, contents(tmp_path)) == (2, True, {})


def test_a_folder_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "rules").touch()
    with pytest.raises(UserError, match=r"cannot write .*rules"):
        command.main(["--out", str(tmp_path)], standalone_mode=False)


@pytest.mark.parametrize("system", ["tablewatch", "airflow"])
def test_operations_has_four_rows_and_chained_variables(system):
    dashboard = operations(system)
    rows = [panel["title"] for panel in dashboard["panels"] if panel["type"] == "row"]
    assert rows == ["Failures", "Durations", "Counts", "Scheduling"]
    variables = dashboard["templating"]["list"]
    names = [variable["name"] for variable in variables]
    assert names == ["datasource", "instance", "operator", "dag_id", "task_id"]
    for index, variable in enumerate(variables[1:], 1):
        assert re.findall(r"\$\{?(\w+)", variable["query"]) == names[1:index]
    assert set(re.findall(r"\b(tablewatch|airflow)_", str(dashboard))) == {system}


@every_dashboard
def test_panels_are_described_and_use_exactly_the_dashboards_variables(dashboard):
    used = set()
    for panel in dashboard["panels"]:
        if panel["type"] != "row":
            assert panel["description"]
            assert panel["datasource"]["uid"] == "${datasource}"
            for target in panel["targets"]:
                assert re.search(r"\$\{?instance", target["expr"])
                used |= set(re.findall(r"\$\{?([a-z]\w+)", target["expr"]))
    assert used == {variable["name"] for variable in dashboard["templating"]["list"][1:]}


@every_dashboard
def test_panels_have_their_own_id_and_place(dashboard):
    panels = dashboard["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        (x, y)
        for box in (panel["gridPos"] for panel in panels)
        for x in range(box["x"], box["x"] + box["w"])
        for y in range(box["y"], box["y"] + box["h"])
    ]
    assert len(set(cells)) == len(cells) == 24 * (max(y for _, y in cells) + 1)


def test_data_health_leads_to_the_table_and_the_other_dashboards():
    health = DASHBOARDS["tablewatch-health"]
    assert set(re.findall(r"/d/([\w-]+)\?var-table=", str(health))) == {"tablewatch-table"}
    assert health["links"][0]["tags"] == DASHBOARDS["tablewatch-cost"]["tags"]


def test_a_query_cannot_name_a_label_that_the_metric_lacks():
    with pytest.raises(ValueError, match="has no label state"):
        Scope({}).select(catalogue.ROWS, state="failed")


def test_every_rule_has_a_runbook_entry():
    headings = re.findall(r"^## (\w+)$", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    assert headings == [rule["alert"] for rule in rules("", "")["groups"][0]["rules"]]
