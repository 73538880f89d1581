import pytest

from tablewatch.monitor.engines.server.catalog import TablePath
from tablewatch.monitor.engines.warehouse.dependencies import Dependencies, SchemaEntry

LISTED = {
    "T": SchemaEntry(TablePath("S", "T"), 1, versioned=True),
    "EXTERNAL": SchemaEntry(TablePath("S", "EXTERNAL"), 2),
    "INNER_VIEW": SchemaEntry(TablePath("S", "INNER_VIEW"), 3, view_sql="SELECT * FROM s.t"),
    "CLOCKED": SchemaEntry(TablePath("S", "CLOCKED"), 4, view_sql="SELECT CURRENT_DATE FROM s.t"),
    "LOOP": SchemaEntry(TablePath("S", "LOOP"), 5, view_sql="SELECT * FROM s.loop"),
}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("create or replace view v (a) as select sum(n) from db.s.t", {"T"}),
        ("CREATE VIEW v AS (WITH t AS (SELECT * FROM s.t) SELECT * FROM t)", {"T"}),
        ("SELECT * FROM s.t WHERE n IN (SELECT n FROM s.inner_view)", {"T", "INNER_VIEW"}),
        ("SELECT * FROM s.t WHERE n IN (SELECT n FROM s.external)", None),
        ("SELECT * FROM s.t JOIN s.clocked USING (n)", None),
        ("SELECT * FROM s.t AT (OFFSET => -60)", None),
        ("SELECT * FROM TABLE(s.own_function(1))", None),
        ("SELECT own_function(n) FROM s.t", None),
        ("SELECT * FROM other.s.t", None),
        ("SELECT * FROM s.hidden", None),
        ("SELECT * FROM s.loop", None),
        ("SELECT * FROM t", None),
        ("SELECT (", None),
        ("", None),
    ],
)
def test_a_view_is_trusted_only_if_all_that_it_reads_is(sql, expected):
    view = SchemaEntry(TablePath("S", "V"), 0, view_sql=sql)
    found = Dependencies("DB", "snowflake", lambda _: LISTED).of(view)
    assert (found and {entry.path.name for entry in found[1:]}) == expected
