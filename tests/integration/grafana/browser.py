"""Opens dashboards through Grafana's own libraries, which bridge.cjs runs."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from tablewatch.dashboards.files import all_dashboards
from tests.integration.servers.process import SERVERS, ServerError

DASHBOARDS = {each["uid"]: each for each in all_dashboards()}
COLOURS = {
    "#73bf69": "green",
    "#fade2a": "yellow",
    "#f2495c": "red",
    "#b877d9": "purple",
    "#ccccdc": "plain",
}
"""As Grafana's dark theme has them."""


def _colour(cell):
    return COLOURS.get(cell["colour"].lower(), cell["colour"])


@dataclass
class Panel:
    """What a panel is given to draw, and its definition."""

    model: dict
    fields: list
    stats: list | None = None

    @property
    def shows(self):
        """A stat's text and colour, a table's rows under its headings, or each series' peak."""
        if self.stats:
            (cell,) = self.stats
            return cell["text"], _colour(cell)
        if not any(field["cells"] for field in self.fields):
            return self.model["fieldConfig"]["defaults"].get("noValue", "No data")
        if self.model["type"] == "table":
            return [self.headings, *self.rows]
        return {name: cell["text"] for name, cell in self._peaks.items()}

    @property
    def headings(self):
        return tuple(field["name"] for field in self.fields)

    @property
    def rows(self):
        columns = ([cell["text"] for cell in field["cells"]] for field in self.fields)
        return sorted(zip(*columns, strict=True))

    @property
    def colours(self):
        """By each series' name in the legend."""
        return {name: _colour(cell) for name, cell in self._peaks.items()}

    @property
    def _peaks(self):
        series = [field for field in self.fields if field["type"] == "number"]
        return {field["name"]: max(field["cells"], key=itemgetter("number")) for field in series}

    def column(self, heading):
        return self.fields[self.headings.index(heading)]

    def colours_in(self, heading):
        return {cell["text"]: _colour(cell) for cell in self.column(heading)["cells"]}

    def links_in(self, heading):
        return {cell["text"]: cell.get("link") for cell in self.column(heading)["cells"]}


@dataclass
class Page:
    """An open dashboard: each variable's options, and its panels by title."""

    options: dict
    panels: dict

    def __getitem__(self, title):
        return self.panels[title]

    @property
    def shows(self):
        return {title: panel.shows for title, panel in self.panels.items()}


class Browser:
    """A Grafana with one data source, as far as its libraries go."""

    def __init__(self, bridge, prometheus_url):
        self._bridge = bridge
        self._source = {
            "uid": "prometheus-1",
            "name": "Prometheus",
            "type": "prometheus",
            "url": prometheus_url,
            "meta": {},
            "jsonData": {"timeInterval": "2s"},
        }

    def open(self, uid, period=("now-10m", "now"), **variables):
        """A variable that is left out keeps its default."""
        search = {f"var-{name}": value for name, value in variables.items()}
        search["from"], search["to"] = period
        return self.follow(f"/d/{uid}?{urlencode(search, doseq=True)}")

    def follow(self, link):
        address = urlsplit(link)
        dashboard = DASHBOARDS[address.path.removeprefix("/d/")]
        request = {"dashboard": dashboard, "source": self._source, "search": address.query}
        print(json.dumps(request), file=self._bridge.stdin, flush=True)
        reply = json.loads(self._bridge.stdout.readline())
        assert not reply["errors"], reply["errors"]
        models = [each for each in dashboard["panels"] if each["type"] != "row"]
        panels = {each["title"]: Panel(each, **reply["panels"][each["title"]]) for each in models}
        assert len(panels) == len(models), "two panels have one title"
        return Page(reply["options"], panels)


@contextmanager
def bridge():
    node, modules = shutil.which("node"), SERVERS / "grafana" / "node_modules"
    if not node or not modules.is_dir():
        raise ServerError("Grafana's libraries need Node.js 20 or later, and .ci/install-servers")
    with subprocess.Popen(
        [node, Path(__file__).with_name("bridge.cjs")],
        env={"NODE_PATH": str(modules)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        yield process
