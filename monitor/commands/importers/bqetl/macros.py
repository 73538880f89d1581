"""Translates the calls of bigquery-etl's check macros."""

import re
from typing import Any, NamedTuple

from sqlglot import exp

from tablewatch.monitor.commands.importers.bqetl import filters
from tablewatch.monitor.commands.importers.bqetl.filters import CheckedTable, Filter
from tablewatch.monitor.commands.importers.bqetl.script import Statement

PARAMETERS = {
    "is_unique": ("columns", "where"),
    "min_row_count": ("threshold", "where"),
    "not_null": ("columns", "where"),
    "accepted_values": ("column", "values", "where"),
    "in_range": ("columns", "min", "max", "where"),
    "value_length": ("column", "expected_length", "where"),
    "matches_pattern": ("column", "pattern", "where", "threshold_fail_percentage", "message"),
    "row_count_within_past_partitions_avg": (
        "number_of_days",
        "threshold_percentage",
        "partition_field",
    ),
}


class Translation(NamedTuple):
    """The check that a macro's call became."""

    check: dict[str, Any]
    caveat: str | None = None
    """How it differs from the original."""


def arguments(call: Statement) -> dict[str, Any]:
    if call.kind not in PARAMETERS:
        raise ValueError("tablewatch has no such check")
    names = PARAMETERS[call.kind]
    if len(call.positional) > len(names) or any(key not in names for key, _ in call.named):
        raise ValueError(f"expected the arguments {', '.join(names)}")
    return dict(zip(names, call.positional, strict=False)) | dict(call.named)


def rows_of(call: Statement, target: CheckedTable) -> Filter:
    return filters.read(str(arguments(call).get("where") or ""), target)


def translate(call: Statement, target: CheckedTable) -> Translation:
    """Raises ValueError with the reason, if it cannot be done."""
    given, rows = arguments(call), rows_of(call, target)
    where = {"where": rows.rest} if rows.rest else {}
    in_partition = target.column is not None and rows.dated_by == target.column
    other_period = in_partition and target.period != "day"
    if call.kind == "is_unique":
        key = _columns(given.get("columns"))
        if rows.dated_by and (other_period or not in_partition) and rows.dated_by not in key:
            if rows.truncated:
                raise ValueError(f"the table is not partitioned by the date of {rows.dated_by}")
            key.append(rows.dated_by)  # unique on each date
        scope = {"scope": "table"} if target.column and not in_partition else {}
        return Translation({"type": "duplicates", "key": key, **scope, **where})
    if call.kind == "min_row_count":
        if other_period:
            raise ValueError(f"it counts a day's rows, and the partitions are by {target.period}")
        return _min_row_count(given.get("threshold", 1), rows, in_partition, target)
    if call.kind == "row_count_within_past_partitions_avg":
        return Translation({"type": "row_count"}, "became a learned range")
    caveat = None
    if target.column and not in_partition:
        caveat = "is judged in each recent partition, not in the whole table"
    elif other_period and given.get("threshold_fail_percentage"):
        caveat = f"allows its share of each {target.period}'s rows, not of each day's"
    return Translation({**_row_rule(call.kind, given), **where}, caveat)


def _min_row_count(
    least: Any, rows: Filter, in_partition: bool, target: CheckedTable
) -> Translation:
    if not isinstance(least, int) or least < 0:
        raise ValueError("its threshold is not a count")
    caveat = None
    if rows.dated_by and not in_partition:
        caveat = f"counts the rows of every {rows.dated_by}, since a run may replace older ones"
    if in_partition or not target.column:
        where = {"where": rows.rest} if rows.rest else {}
        return Translation(
            {"type": "row_count", "name": "min_row_count", "min": least, **where}, caveat
        )
    table = exp.to_identifier(target.name, quoted=True).sql(filters.DIALECT)
    # This query runs as written, so it must meet a required partition filter itself.
    condition = " AND ".join(f"({term})" for term in (rows.formality, rows.rest) if term)
    counted = f"SELECT COUNT(*) AS n FROM {table}" + (f" WHERE {condition}" if condition else "")
    query = f"SELECT n FROM ({counted}) WHERE n < {least}"
    return Translation({"type": "sql", "name": "min_row_count", "query": query}, caveat)


def _row_rule(macro: str, given: dict[str, Any]) -> dict[str, Any]:
    columns = _columns(given.get("columns") or given.get("column"))
    if macro == "not_null":
        return {"type": "not_null", "column": columns}
    if macro == "in_range":
        ends = {end: _bound(given[end]) for end in ("min", "max") if given.get(end) is not None}
        return {"type": "range", "column": columns, **ends}
    if macro == "accepted_values":
        return {"type": "accepted_values", "column": columns[0], "values": given.get("values")}
    if macro == "value_length":
        length = given.get("expected_length")
        return {"type": "length", "column": columns[0], "min": length, "max": length}
    share = given.get("threshold_fail_percentage")
    allowed = {"max_ratio": f"{share}%"} if share else {}
    return {"type": "pattern", "column": columns[0], "regex": given.get("pattern"), **allowed}


def _columns(value: Any) -> list[str]:
    written = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    columns = [name.strip() for name in written.replace("`", "").split(",")]
    if not all(re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", name) for name in columns):
        raise ValueError("expected the names of columns, not expressions")
    return columns


def _bound(value: Any) -> Any:
    """The macro pastes a string into its SQL, so only a number or a quoted text is a value."""
    if not isinstance(value, str):
        return value
    if literal := re.fullmatch(r"""(-?[\d.]+)|['"]([^'"\\]*)['"]""", value.strip()):
        return literal[1] or literal[2]
    raise ValueError("a bound is an expression")
