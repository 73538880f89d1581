"""dbt_expectations' tests of a table's columns, which dbt answers while it compiles them.

Their compiled SQL holds the columns as they were then, so it is made to read the catalog instead.
"""

import re

from sqlglot import exp

from tablewatch.monitor.dbt.manifest import Node
from tablewatch.monitor.dbt.translation.call import Untranslatable

TESTS = (
    "expect_column_to_exist",
    "expect_column_values_to_be_in_type_list",
    "expect_column_values_to_be_of_type",
)
_DIALECTS = ("duckdb", "postgres")
"""Those whose catalog spells each type as its dbt adapter does."""
_FROZEN_COLUMNS = re.compile(r"(?<=with relation_columns as \().*?(?=\),\s*test_data as)", re.S)
_FROZEN_ANSWER = re.compile(r"cast\(('[^']*') as \w+\) as column_name", re.I)


def live_query(test: Node, subject: Node, dialect: str) -> str:
    assert test.test_metadata
    sql, columns = test.compiled_code or "", _catalog_query(subject, dialect)
    if dialect in _DIALECTS and not test.test_metadata.arguments.get("column_index"):
        if frozen := _FROZEN_COLUMNS.search(sql):
            return sql[: frozen.start()] + columns + sql[frozen.end() :]
        if wanted := _FROZEN_ANSWER.search(sql):
            found = f"SELECT 1 FROM ({columns}) AS c WHERE UPPER({wanted[1]}) = relation_column"
            return f"SELECT 1 AS missing WHERE NOT EXISTS ({found})"
    raise Untranslatable("dbt reads the table's columns while compiling, so its SQL is stale")


def _catalog_query(subject: Node, dialect: str) -> str:
    if dialect == "duckdb":  # whose information_schema describes every table to find one
        relation = exp.Literal.string(subject.relation_name).sql()
        columns = "UPPER(name) AS relation_column, UPPER(type) AS relation_column_type"
        return f"SELECT {columns} FROM pragma_table_info({relation})"
    schema, table = (exp.Literal.string(n).sql() for n in (subject.schema_name, subject.table_name))
    return (
        "SELECT UPPER(column_name) AS relation_column, UPPER(data_type) AS relation_column_type"
        " FROM information_schema.columns WHERE table_catalog = CURRENT_DATABASE()"
        f" AND LOWER(table_schema) = LOWER({schema}) AND LOWER(table_name) = LOWER({table})"
    )
