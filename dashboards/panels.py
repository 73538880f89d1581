"""grafanalib's panels, with the options that current Grafana requires and grafanalib omits."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from grafanalib.core import Panel, Stat, StateTimeline, Table, Target, TimeSeries

from tablewatch.monitor.metrics.catalogue import STATUS_CODES

Json = dict[str, Any]

DATA_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
STATUS_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "error": "purple"}
STATUS_NAMES = [
    {
        "type": "value",
        "options": {
            str(code): {"text": status, "color": STATUS_COLOURS[status], "index": code}
            for status, code in STATUS_CODES.items()
        },
    }
]
_NO_DATA = "No data"
_LEGEND = {"showLegend": True, "calcs": []}


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    *,
    bars: bool = False,
    empty: str = _NO_DATA,
    overrides: Sequence[Json] = (),
) -> Panel:
    """`queries` maps each legend to its PromQL. Bars suit events, lines suit levels.

    `empty` is shown in place of no series. It must be true while tablewatch is down, too.
    """
    return TimeSeries(
        **_common(title, description, queries),
        unit=unit,
        drawStyle="bars" if bars else "line",
        fillOpacity=80 if bars else 10,
        stacking={"mode": "normal" if bars else "none"},
        # A daily DAG leaves lone points, which a line alone would not draw.
        showPoints="never" if bars else "always",
        pointSize=3,
        axisSoftMin=0,
        tooltipMode="multi",
        tooltipSort="desc",
        overrides=list(overrides),
        thresholds=_steps("green"),
        extraJson={"options": {"legend": _LEGEND}, "fieldConfig": {"defaults": {"noValue": empty}}},
    )


def stat(title: str, description: str, query: str, unit: str = "short", alarm: str = "") -> Panel:
    """One number, which takes the colour `alarm` when it is 1 or more."""
    # Grafana gives "No data" the first step's colour, so that one must not be green.
    steps = _steps("text")
    if alarm:
        steps += [{"color": "green", "value": 0}, {"color": alarm, "value": 1}]
    return Stat(
        **_common(title, description, {"": query}, instant=True),
        format=unit,
        reduceCalc="lastNotNull",
        graphMode="none",
        noValue=_NO_DATA,
        thresholds=steps,
        extraJson={
            "options": {
                "wideLayout": True,
                "showPercentChange": False,
                "percentChangeColorMode": "standard",
            }
        },
    )


def table(
    title: str,
    description: str,
    query: str,
    columns: Sequence[str],
    value: str,
    unit: str = "short",
    *,
    overrides: Sequence[Json] = (),
    empty: str = _NO_DATA,
    descending: bool = True,
) -> Panel:
    """A row for each series: the labels in `columns`, then the value under the heading `value`."""
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate([*columns, "Value"])},
        "renameByName": {"Value": value},
    }
    return Table(
        **_common(title, description, {"": query}, instant=True, format="table"),
        filterable=True,
        # As the whole panel's unit, it would also format a name that looks like a number.
        overrides=[column(value, {"unit": unit}), *overrides],
        thresholds=_steps("text"),
        transformations=[{"id": "organize", "options": organize}],
        extraJson={
            "options": {"frameIndex": 0, "sortBy": [{"displayName": value, "desc": descending}]},
            "fieldConfig": {"defaults": {"custom": {"inspect": False}, "noValue": empty}},
        },
    )


def status_timeline(title: str, description: str, legend: str, query: str) -> Panel:
    return StateTimeline(
        **_common(title, description, {legend: query}),
        mappings=STATUS_NAMES,
        # With thresholds as the colour mode, Grafana names each state after its threshold.
        colorMode="fixed",
        showValue="never",
        thresholds=_steps("green"),
        extraJson={"options": {"legend": _LEGEND, "tooltip": {"sort": "none"}, "perPage": 20}},
    )


def column(name: str, properties: Json) -> Json:
    """Overrides how one column of a table is shown."""
    return _override("byName", name, properties)


def series_colours(colours: Mapping[str, str]) -> list[Json]:
    """Colours a graph's series by the last word of their legends, not by their order."""
    return [
        _override("byRegexp", f"(.* )?{word}", {"color": {"mode": "fixed", "fixedColor": colour}})
        for word, colour in colours.items()
    ]


def shades_of(colour: str) -> list[Json]:
    """Colours all of a graph's series. Grafana would draw the first in green, even of failures."""
    return [_override("byType", "number", {"color": {"mode": "shades", "fixedColor": colour}})]


def _override(matcher: str, matched: str, properties: Json) -> Json:
    return {
        "matcher": {"id": matcher, "options": matched},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def _common(title: str, description: str, queries: Mapping[str, str], **options: Any) -> Json:
    targets = [
        Target(
            expr=query,
            legendFormat=legend,
            refId=ascii_uppercase[index],
            datasource=DATA_SOURCE,
            intervalFactor=1,
            **options,
        )
        for index, (legend, query) in enumerate(queries.items())
    ]
    return {
        "title": title,
        "description": description,
        "dataSource": DATA_SOURCE,
        "targets": targets,
        "maxDataPoints": 300,
    }


def _steps(colour: str) -> list[Json]:
    return [{"color": colour, "value": None}]
