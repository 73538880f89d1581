"""The common tests of dbt_utils."""

from tablewatch.monitor.dbt.translation import core
from tablewatch.monitor.dbt.translation.call import (
    TABLE,
    Call,
    Rule,
    Untranslatable,
    between,
    groups_where,
    rows_unless,
    rows_where,
)


def _expression_is_true(call: Call) -> Rule:
    return Rule(rows_unless(f"{call.get('column_name', '')} {call.get('expression')}".strip()))


def _accepted_range(call: Call) -> Rule:
    """Not `range`, which has its own view of NaN and of text."""
    return Rule(rows_unless(between(call.column, call, strictly=not call.get("inclusive", True))))


def _not_empty_string(call: Call) -> Rule:
    text = f"TRIM({call.column})" if call.get("trim_whitespace", True) else call.column
    return Rule(rows_where(f"{text} = ''"))


def _not_null_proportion(call: Call) -> Rule:
    present, least, most = f"COUNT({call.column})", call.get("at_least"), call.get("at_most", 1)
    return _groups(call, f"{present} < {least} * COUNT(*) OR {present} > {most} * COUNT(*)")


def _recency(call: Call) -> Rule:
    """Not `freshness`, which takes a date for its end, and sets future rows apart."""
    newest = f"MAX({call.get('field')})"
    oldest = f"CURRENT_TIMESTAMP - INTERVAL '{call.get('interval')}' {call.get('datepart')}"
    if call.source_type == "bigquery":  # where only a DATETIME can go back by months
        oldest = f"TIMESTAMP({oldest.replace('CURRENT_TIMESTAMP', 'CURRENT_DATETIME()')})"
    if call.get("ignore_time_component", False):
        newest, oldest = f"CAST({newest} AS DATE)", f"CAST({oldest} AS DATE)"
    if "most_recent is null" in call.macro_sql:  # later releases fail an empty table
        return _groups(call, f"{newest} < {oldest} OR {newest} IS NULL")
    return _groups(call, f"{newest} < {oldest}")


def _relationships_where(call: Call) -> Rule:
    return core.relationships(call, call.get("from_condition", ""), call.get("to_condition", ""))


def _equal_rowcount(call: Call) -> Rule:
    """The test's own `fail_calc` sums `diff_count`, which is NULL if either table is empty."""
    if call.groups("group_by_columns"):
        raise Untranslatable('it has "group_by_columns"')
    ours, theirs = (
        f"(SELECT NULLIF(COUNT(*), 0) AS n FROM {each})"
        for each in (TABLE, call.other("compare_model").relation)
    )
    return Rule(f"SELECT ABS(a.n - b.n) AS diff_count FROM {ours} AS a CROSS JOIN {theirs} AS b")


def _groups(call: Call, condition: str) -> Rule:
    return Rule(groups_where(condition, call.groups("group_by_columns")))


TESTS: dict[str, core.Translator] = {
    "accepted_range": _accepted_range,
    "at_least_one": lambda call: _groups(call, f"COUNT({call.column}) = 0"),
    "equal_rowcount": _equal_rowcount,
    "expression_is_true": _expression_is_true,
    "not_accepted_values": lambda call: core.distinct_values(call, "IN", "forbidden_values"),
    "not_constant": lambda call: _groups(call, f"COUNT(DISTINCT {call.column}) = 1"),
    "not_empty_string": _not_empty_string,
    "not_null_proportion": _not_null_proportion,
    "recency": _recency,
    "relationships_where": _relationships_where,
    "unique_combination_of_columns": lambda c: core.repeats(c.columns("combination_of_columns")),
}
