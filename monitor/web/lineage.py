"""The tables around one table, and the geometry of their picture, in pixels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.web.overview import Row, rows_of

Links = Mapping[str, Sequence[str]]
"""The tables one step on from each table, in one direction."""
_COLUMNS_UPSTREAM, _COLUMNS_DOWNSTREAM, _BOXES_IN_A_COLUMN = 4, 12, 12
_WIDTH, _HEIGHT, _COLUMN_STEP, _ROW_STEP = 220, 62, 268, 72
_LONGEST_LINE = 26


class Box(NamedTuple):
    """A table in the picture."""

    row: Row
    x: int
    y: int
    width: int = _WIDTH
    height: int = _HEIGHT

    @property
    def lines(self) -> tuple[str, str]:
        """Its schema and its own name, each short enough to fit."""
        schema, _, name = self.row.table.unique_name.rpartition(".")
        return _shortened(schema), _shortened(name)


class Picture(NamedTuple):
    """Tables in columns, with data flowing from left to right."""

    boxes: list[Box]
    arrows: list[str]
    """SVG paths."""
    width: int
    height: int
    left_out: int


class Surroundings(NamedTuple):
    """Every table that feeds a table or is fed by it, however far. The most urgent come first."""

    own: Row
    upstream: list[Row]
    downstream: list[Row]
    picture: Picture


def surroundings_of(daemon: DaemonStatus, name: str) -> Surroundings:
    tables = daemon.tables
    parents, children = defaultdict(list), defaultdict(list)
    for child, table in tables.items():
        for parent in table.upstream:
            if parent != child and parent in tables:
                parents[child].append(parent)
                children[parent].append(child)
    above = _distances(name, parents, _COLUMNS_UPSTREAM)
    below = _distances(name, children, _COLUMNS_DOWNSTREAM)
    (own,) = rows_of(daemon, [tables[name]])
    upstream = rows_of(daemon, [tables[each] for each in above])
    downstream = rows_of(daemon, [tables[each] for each in below])
    column_of = {each: -steps for each, steps in above.items()} | below | {name: 0}
    # In a cycle, which only globs can make, a table is both upstream and downstream.
    rows = {row.table.unique_name: row for row in (own, *upstream, *downstream)}
    columns = defaultdict(list)
    for each, row in rows.items():
        columns[column_of[each]].append(row)
    picture = _picture([columns[number] for number in sorted(columns)], parents)
    return Surroundings(own, upstream, downstream, picture)


def _distances(start: str, links: Links, most: int) -> dict[str, int]:
    """Steps by the longest way, so that arrows point forwards. None counts for more than `most`."""
    distances: dict[str, int] = {}
    front, steps = {start}, 0
    while front:
        steps = min(steps + 1, most)
        front = {other for name in front for other in links.get(name, ())}
        front = {name for name in front if name != start and distances.get(name) != steps}
        distances |= dict.fromkeys(front, steps)
    return distances


def _picture(columns: list[list[Row]], parents: Links) -> Picture:
    tallest = min(max(map(len, columns)), _BOXES_IN_A_COLUMN)
    boxes = {}
    for number, column in enumerate(columns):
        shown = column[:_BOXES_IN_A_COLUMN]
        top = (tallest - len(shown)) * _ROW_STEP // 2
        for place, row in enumerate(shown):
            boxes[row.table.unique_name] = Box(row, number * _COLUMN_STEP, top + place * _ROW_STEP)
    arrows = [
        _arrow(boxes[parent], box)
        for name, box in boxes.items()
        for parent in parents.get(name, ())
        if parent in boxes and boxes[parent].x < box.x
    ]
    width, height = (len(columns) - 1) * _COLUMN_STEP + _WIDTH, (tallest - 1) * _ROW_STEP + _HEIGHT
    return Picture(list(boxes.values()), arrows, width, height, sum(map(len, columns)) - len(boxes))


def _arrow(source: Box, target: Box) -> str:
    left, right = source.x + _WIDTH, target.x
    start, end, bend = source.y + _HEIGHT // 2, target.y + _HEIGHT // 2, (left + right) // 2
    return f"M{left},{start} C{bend},{start} {bend},{end} {right - 6},{end} h5 m-5,-4 l5,4 l-5,4"


def _shortened(text: str) -> str:
    """A name's end often tells it from its siblings, so it is the middle that goes."""
    half = _LONGEST_LINE // 2
    return text if len(text) <= _LONGEST_LINE else f"{text[:half]}…{text[1 - half :]}"
