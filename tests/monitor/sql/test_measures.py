"""What every measure must do. A new measure needs a line in `EXAMPLES`."""

import json
import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from tablewatch.checks import measures as m
from tablewatch.checks.arrival.measures import Checksum, Loads
from tablewatch.checks.causes.measures import Categories, Differences, Slots, Totals
from tablewatch.checks.formats import Format
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import Span, to_millis
from tablewatch.checks.profile.summaries import NumberSummary, Summary, TextSummary
from tablewatch.checks.rule_measures import Listed, Missing, Orphans
from tablewatch.checks.segments.measures import Aggregate, Arrivals, BySegment
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource
from tablewatch.monitor.engines.layout import Layout, Piece
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.sql.branches import compile_branches, verify
from tablewatch.monitor.sql.closer_look import closer_look
from tablewatch.monitor.sql.measures.base import AggregateSql, Value
from tablewatch.monitor.sql.measures.registry import MEASURES
from tablewatch.monitor.sql.statement import Statement
from tablewatch.monitor.sql.table_sql import TableSql

AT = datetime(2026, 7, 1, 12, tzinfo=UTC)
FULL, OTHER, EMPTY = DAYS = tuple(
    Span(start := datetime(2026, 6, day, tzinfo=UTC), start + timedelta(days=1))
    for day in (27, 28, 29)
)
NOON = to_millis(FULL.start + timedelta(hours=12))
COLUMNS = {"day": "DATE", "ts": "TIMESTAMP", "id": "TEXT", "n": "BIGINT", "x": "DOUBLE"}
ROWS = """
    ('2026-06-27', '2026-06-27 12:00', 'a', 1, 0.5),
    ('2026-06-27', '2026-06-27 01:00', 'a', 2, 1.0),
    ('2026-06-27', '2026-06-27 01:00', 'bb', 3, NULL),
    ('2026-06-27', NULL, NULL, 4, NULL),
    ('2026-06-28', NULL, 'c', 9007199254740993, 'nan')
"""
DAY, TS = TimeColumn(("day",)), TimeColumn(("ts",))
DUCKDB = EmbeddedSource.dialect

# A measure, its key, and its cells in FULL. Stores hold these keys and cells: never edit one.
EXAMPLES = [
    (m.Rows(), "rows/1", [4]),
    (
        m.Rows(filters=("n > 1", m.Sample(column="id", values=["a"]))),
        'rows/1{"filters":["n > 1",{"column":"id","values":["a"]}]}',
        [1],
    ),
    (m.Nulls("x"), 'nulls/1{"column":"x"}', [2]),
    (m.Unlisted("id", ("a",)), 'unlisted/1{"column":"id","values":["a"]}', [1]),
    (Listed("id", ("a",)), 'listed/1{"column":"id","values":["a"]}', [2]),
    (Missing("id", True, True), 'missing/1{"blank":true,"column":"id","nan":true}', [1]),
    (
        Orphans(("n",), "p", ("id",)),
        'orphans/1{"key":["n"],"parent":"p","parent_key":["id"]}',
        [3],
    ),
    (Aggregate("sum(x)"), 'aggregate/1{"expression":"sum(x)"}', [4, 1.5]),
    (Arrivals(TS), 'arrivals/1{"time":{"columns":["ts"]}}', [4, NOON, NOON, 0, None]),
    (
        BySegment("id"),
        'by_segment/1{"column":"id"}',
        [3, [-1, None, 1], [824309, None, 2], [216044, None, 1]],
    ),
    (m.OutOfRange("n", "3", None), 'out_of_range/1{"column":"n","high":null,"low":"3"}', [2]),
    (m.WrongLength("id", 1, 1), 'wrong_length/1{"column":"id","high":1,"low":1}', [1]),
    (m.Unmatched("id", "^b"), 'unmatched/1{"column":"id","regex":"^b"}', [2]),
    (
        m.Delayed(DAY, TS, timedelta(hours=2)),
        'delayed/1{"arrival":{"columns":["ts"]},"delay":7200.0,"event":{"columns":["day"]}}',
        [1],
    ),
    (
        m.Returned("SELECT n FROM {{ table }} WHERE n < 4"),
        'returned/1{"query":"SELECT n FROM {{ table }} WHERE n < 4"}',
        [3],
    ),
    (
        m.Unreadable(TimeColumn(("n",), Format("%Y%m"))),
        'unreadable/1{"time":{"columns":["n"],"format":{"pattern":"%Y%m"}}}',
        [4],
    ),
    (Totals(), "totals/1", [4]),
    (Categories("id"), 'categories/1{"column":"id"}', [3, ["a", 2], ["bb", 1], [None, 1]]),
    (
        Slots("ts", time=TS, length=timedelta(hours=12), offset=timedelta(0)),
        'slots/1{"column":"ts","length":43200.0,"offset":0.0,"time":{"columns":["ts"]}}',
        [3, ["41262", 2], ["41263", 1], [None, 1]],
    ),
    (
        Differences(("id",), ("day", "n")),
        'differences/1{"columns":["day","n"],"key":["id"]}',
        [1, 0, 0, 1],
    ),
    (m.Repeats(("id",)), 'repeats/1{"key":["id"]}', [1, 1]),
    (m.Newest(TS), 'newest/1{"time":{"columns":["ts"]}}', [NOON, NOON, 0, None]),
    (m.Segments("id"), 'segments/1{"column":"id"}', [3, ["a", 2], ["bb", 1], [None, 1]]),
    (m.Segments("n"), 'segments/1{"column":"n"}', [4, ["1", 1], ["2", 1], ["3", 1], ["4", 1]]),
    (m.Segments("id", most=2), 'segments/1{"column":"id","most":2}', [3]),
    (
        m.Segments("id", m.Nulls("x")),
        'segments/1{"column":"id","each":"nulls/1{\\"column\\":\\"x\\"}"}',
        [3, ["a", 0], ["bb", 1], [None, 1]],
    ),
    (Summary("ts"), 'summary/1{"column":"ts"}', [4, 1]),
    (
        Loads("ts", timedelta(hours=1), timedelta(days=9)),
        'loads/1{"column":"ts","reach":777600.0,"step":3600.0}',
        [[None, 1], [NOON // 1_000 - 11 * 3_600, 2], [NOON // 1_000, 1]],
    ),
    (NumberSummary("x"), 'number_summary/1{"column":"x"}', [4, 2, 0, 0, 0, None, None, 0]),
    (TextSummary("id"), 'text_summary/1{"column":"id"}', [4, 1, 0, 0, 3, 4, 2, [], [], []]),
]
ALL_MEASURES = [measure for measure, _, _ in EXAMPLES]
each_example = pytest.mark.parametrize(
    ("measure", "key", "cells"), EXAMPLES, ids=[key for _, key, _ in EXAMPLES]
)


@dataclass(frozen=True)
class Mixed(m.Measure):
    stored_as = "mixed/1"
    empty = (None, None, None)


class MixedSql(AggregateSql):
    def aggregates(self):
        x, name, n = map(self.table_sql.column, ("x", "id", "n"))
        return [
            Value(exp.Avg(this=x), float),
            Value(exp.Max(this=name), str),
            Value(exp.Max(this=n)),
        ]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        columns = ", ".join(map(" ".join, COLUMNS.items()))
        connection.execute(f"CREATE TABLE events ({columns}); INSERT INTO events VALUES {ROWS}")
        connection.execute(
            "CREATE VIEW tablewatch_lookup(tablewatch_key_0, tablewatch_found) AS SELECT 4, 1"
        )
        yield connection


def table_sql(dialect=DUCKDB):
    table = Table(name="events", source="main", partition={"column": "day", "every": "day"})
    return TableSql.of(table, dialect, schemas.schema_of(tuple(COLUMNS.items()), "duckdb"), None)


def statement(measures, dialect=DUCKDB, spans=DAYS):
    branches = compile_branches(table_sql(dialect), tuple((each, spans) for each in measures), AT)
    return Statement([(branch, "events") for branch in branches], dialect)


def measured(database, measures, **options):
    fused = statement(measures, **options)
    cells = {measure: dict.fromkeys(DAYS, measure.empty) for measure in measures}
    found = fused.read(database.execute(fused.sql()).fetchall())
    for (branch, _), by_span in zip(fused.parts, found, strict=True):
        for span, rows in by_span.items():
            for measure, read in zip(branch.measures, branch.read(rows), strict=True):
                cells[measure][span] = tuple(read)
    return cells


def test_every_measure_has_an_example_and_a_name_of_its_own():
    listed = {kind for kind in MEASURES if kind.__module__.startswith("tablewatch.checks")}
    assert listed == {*map(type, ALL_MEASURES), Checksum}  # which only DuckDB can take
    assert len({kind.stored_as for kind in listed}) == len(listed)


@each_example
def test_keys_are_stable_over_any_extent(measure, key, cells):
    assert measure.stored_key == replace(measure, over=m.Extent.HISTORY).stored_key == key


def test_a_key_tells_formats_and_tables_apart():
    measure = m.Newest(TimeColumn(("t",), Format(per_second=1)), of="b")
    assert measure.stored_key == (
        'newest/1{"of":"b","time":{"columns":["t"],"format":{"per_second":1}}}'
    )


def test_a_new_optional_field_changes_no_key():
    @dataclass(frozen=True)
    class Later(m.Nulls):
        blank: bool = False

    assert Later("x").stored_key == m.Nulls("x").stored_key != Later("x", True).stored_key


@each_example
def test_a_measure_alone(database, measure, key, cells):
    assert verify(table_sql(), measure)
    for span, expected in ((FULL, cells), (EMPTY, list(measure.empty))):
        found = measured(database, [measure], spans=(span,))[measure][span]
        assert json.dumps(found, allow_nan=False) == json.dumps(expected)
        assert measure.read(found) == measure.read(json.loads(json.dumps(found)))
    assert database.execute(closer_look(measure, table_sql(), [FULL], "events")).fetchall()


@pytest.mark.parametrize("grouping_sets", [True, False])
def test_fusing_changes_no_cell(database, monkeypatch, grouping_sets):
    monkeypatch.setitem(MEASURES, Mixed, MixedSql)
    dialect = type("Variant", (type(DUCKDB),), {"grouping_sets": grouping_sets})()
    fused = measured(database, [Mixed(), *ALL_MEASURES], dialect=dialect)
    for measure, _, cells in EXAMPLES:
        assert json.dumps(fused[measure][FULL]) == json.dumps(cells)
        assert fused[measure] == measured(database, [measure])[measure]
    assert fused[Mixed()][FULL] == (0.75, "bb", 4)
    assert fused[Mixed()][OTHER] == (None, "c", 2**53 + 1)


@each_example
def test_metadata_answers_as_a_scan_does_or_not_at_all(measure, key, cells):
    noon = FULL.start + timedelta(hours=12)
    piece = Piece(FULL, rows=4, newest={("ts",): Span(noon, noon + timedelta(milliseconds=1))})
    answer = Layout("events", None, [piece]).answer(measure, FULL, AT)
    assert answer == (cells if measure in (m.Rows(), Totals(), m.Newest(TS)) else None)


def test_no_value_leaves_the_engine_past_the_cap(database):
    measure = m.Segments("id", most=2)
    rows = database.execute(statement([measure], spans=(FULL,)).sql()).fetchall()
    assert [type(value) for row in rows for value in row].count(str) == 0
    assert measure.read([3]) == m.Segmented(3, None)
    assert measure.read([1, ["a", 2]]) == m.Segmented(1, {"a": 2})


def test_an_unknown_measure_raises():
    with pytest.raises(NotImplementedError, match="Mixed has no SQL"):
        statement([Mixed()])


@pytest.mark.parametrize("source", [EmbeddedSource, BigQuerySource, TrinoSource])
def test_golden_sql(source):
    """After a deliberate change, run it with UPDATE_GOLDEN=1, and read the difference."""
    dialect = source.dialect
    sql = statement(ALL_MEASURES, dialect, (FULL, OTHER)).sql() + "\n"
    golden = Path(__file__).with_name("golden") / f"{dialect.name}.sql"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(sql)
    assert sql == golden.read_text()
    assert isinstance(sqlglot.parse_one(sql, dialect.name), exp.Union)
