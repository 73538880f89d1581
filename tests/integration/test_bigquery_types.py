"""Type-checks statements with ZetaSQL, since the emulator accepts some that BigQuery would not.

The contract suite runs on the fake, which has write times, and each statement that reaches the
fake is analyzed first. ZetaSQL needs no server, but takes too long to load for the quick tests.
"""

from datetime import timedelta
from itertools import count

import pyarrow as pa
import pytest
from zetasql import types
from zetasql.api import Analyzer, CatalogBuilder, TableBuilder, TypeFactory
from zetasql.core.exceptions import ServerError

from tablewatch.checks.symptoms import Symptom
from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.engines.measuring import statement_for
from tablewatch.monitor.runner.closer_look import query_for
from tests.contract import INSTANT, NOW, EngineContract
from tests.monitor.engines.bigquery.arrow import fields_of
from tests.monitor.engines.bigquery.fake import FakeBigQuery
from tests.monitor.engines.bigquery.storage import LISTING, PROJECT
from tests.project import Project

KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL"}


def type_of(field):
    if field.get("mode") == "REPEATED":
        return TypeFactory.create_array_type(type_of({**field, "mode": None}))
    if field["type"] == "RECORD":
        return TypeFactory.create_struct_type([(f["name"], type_of(f)) for f in field["fields"]])
    kind = KINDS.get(field["type"], field["type"])
    return TypeFactory.create_simple_type(types.TypeKind[f"TYPE_{kind}"])


def analyze(sql, tables):
    """`tables` gives each table's fields, by dataset.table."""
    language = types.LanguageOptions.maximum_features()
    listing = [{"name": name, "type": type_} for name, type_ in LISTING.items()]
    catalog = CatalogBuilder("catalog")
    for name, fields in {**tables, "d.INFORMATION_SCHEMA.PARTITIONS": listing}.items():
        table = TableBuilder(f"{PROJECT}.{name}")
        for field in fields:
            table.add_column(field["name"], type_of(field))
        catalog.add_table(table.build())
    catalog.with_builtin_functions(types.ZetaSQLBuiltinFunctionOptions(language_options=language))
    options = types.AnalyzerOptions(language_options=language)
    Analyzer(options, catalog.build()).analyze_statement(sql)


class CheckingWarehouse(FakeBigQuery):
    def __init__(self):
        super().__init__()
        self.seconds, self.analyzed = count(), set()

    def write(self, name, data, partition_by=None):
        self.create(
            f"d.{name}", data.schema, partition_by, requirePartitionFilter=bool(partition_by)
        )
        self.load(f"d.{name}", data.to_pylist(), NOW + timedelta(seconds=next(self.seconds)))
        return f"d.{name}"

    def prepare(self, sql):
        prepared = super().prepare(sql)  # raises for the statements that are meant to be wrong
        if sql not in self.analyzed:
            self.analyzed.add(sql)
            try:
                analyze(sql, {name: fields_of(t.schema) for name, t in self.tables.items()})
            except ServerError as error:
                self.violations.append(f"{error}\n{sql}")
        return prepared


@pytest.fixture(scope="module", autouse=True)
def _the_analyzer_rejects_wrong_types():
    with pytest.raises(ServerError, match="No matching signature"):
        analyze("SELECT CURRENT_TIMESTAMP() > CURRENT_DATE()", {})


@pytest.fixture
def warehouse():
    fake = CheckingWarehouse()
    with fake.serving() as fake.source:
        yield fake
    assert fake.analyzed
    assert not fake.violations, "\n\n".join(fake.violations)


class TestTypes(EngineContract):
    seeds = 1
    singles = False


SCHEMA = pa.schema(
    {
        "day": pa.date32(),
        "wall": pa.timestamp("us"),
        "ts": INSTANT,
        "n": pa.int64(),
        "price": pa.decimal128(10, 2),
        "raw": pa.binary(),
        "tags": pa.list_(pa.string()),
        "client": pa.struct({"id": pa.string(), "seen": INSTANT}),
        "order": pa.bool_(),
        "_PARTITIONTIME": INSTANT,
        "_PARTITIONDATE": pa.date32(),
        "_TABLE_SUFFIX": pa.string(),
    }
)
CHECKS = [
    "row_count",
    "freshness",
    {"type": "freshness", "name": "nested", "column": "client.seen", "max_age": "1d"},
    {"type": "duplicates", "ignore_columns": ["client.seen"], "scope": "table"},
    {"type": "range", "column": "price", "min": 0.5},
    {"type": "range", "name": "times", "column": "wall", "min": "2020-01-01"},
    {"type": "accepted_values", "column": "order", "values": ["true"]},
    {"type": "late_rows", "event_column": "wall", "arrival_column": "ts", "max_delay": "1h"},
    {"type": "not_null", "column": "client.id", "sample": {"column": "n", "values": [42]}},
]
SYMPTOMS = [
    Symptom("order", "share", "true", "gone"),
    Symptom("price", "magnitude"),
    *(Symptom("client.id", metric) for metric in ("blank_share", "upper_case_share", "length")),
]
RANGE = {"field": "n", "range": {"start": "0", "end": "2000000000", "interval": "86400"}}


@pytest.mark.parametrize(
    ("stored_by", "settings"),
    [
        ({"timePartitioning": {"field": "day"}}, {"partition": {"column": "day"}}),
        ({"timePartitioning": {"field": "wall"}}, {"partition": {"column": "wall"}}),
        ({"timePartitioning": {"field": "ts"}}, {"partition": {"column": "ts"}, "kind": "live"}),
        ({"timePartitioning": {}}, {"partition": {"column": "_PARTITIONDATE"}}),
        ({"timePartitioning": {}}, {"partition": {"column": "_PARTITIONTIME", "every": "month"}}),
        ({"timePartitioning": {}}, {"partition": {"column": "ts"}, "kind": "live", "checks": None}),
        ({"rangePartitioning": RANGE}, {"partition": {"column": "n", "format": "epoch_seconds"}}),
        ({}, {"name": 'd."t*"', "partition": {"column": "_TABLE_SUFFIX", "format": "%Y%m%d"}}),
    ],
)
def test_every_way_to_partition(tmp_path, stored_by, settings):
    """What `plan` shows, and what alerts offer for a closer look."""
    fake, fields = FakeBigQuery(), fields_of(SCHEMA)
    fake.create("d.t", SCHEMA, requirePartitionFilter=True, **stored_by)
    table = {"name": "d.t", "timezone": "Europe/Paris", "checks": CHECKS, **settings}
    with (
        fake.serving() as source,
        open_session(Project(tmp_path, source).configure(table).path, NOW) as session,
    ):
        ((table, job),) = session.runner.plan(session.select([]), NOW)
        assert job.planner.errors == {}
        statements = [statement_for(job.planner.engine, job.planner.scan).sql()]
        statements += (query_for(session.runner, table, c, (), NOW) for c in table.checks)
        if "rangePartitioning" in stored_by:
            count = table.checks[0]
            statements += (query_for(session.runner, table, count, (), NOW, s) for s in SYMPTOMS)
    for sql in filter(None, statements):  # `schema` has no rows to show
        analyze(sql, {"d.t": fields, "d.t*": fields})
