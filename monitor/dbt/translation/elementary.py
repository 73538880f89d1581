"""Elementary's common tests. Each becomes the check that learns the same thing, in our way."""

from typing import Any

from tablewatch.monitor.dbt.translation.call import Call, Rule, Untranslatable, column_name
from tablewatch.monitor.dbt.translation.core import Translator

_UNSUPPORTED = ("anomaly_direction", "exclude_prefix", "exclude_regexp", "anomaly_exclude_metrics")


def _learned(call: Call, kind: str, **keys: Any) -> Rule:
    for name in _UNSUPPORTED:
        if call.get(name, "both") != "both":
            raise Untranslatable(f'our learned checks have nothing like "{name}"')
    return Rule(None, {"type": kind, **keys}, False, call.get("where_expression", None))


def _column(sql: str) -> str:
    if name := column_name(sql):
        return name
    raise Untranslatable(f"{sql} is an expression, and not a column")


def _column_anomalies(call: Call) -> Rule:
    if call.groups("dimensions"):
        raise Untranslatable('a profile has no "dimensions"')
    return _learned(call, "profile", columns=[_column(call.column)])


def _dimension_anomalies(call: Call) -> Rule:
    if len(dimensions := call.groups("dimensions")) != 1:
        raise Untranslatable("a row count is split by only one column")
    return _learned(call, "row_count", by=_column(dimensions[0]))


TESTS: dict[str, Translator] = {
    "all_columns_anomalies": lambda call: _learned(call, "profile"),
    "column_anomalies": _column_anomalies,
    "dimension_anomalies": _dimension_anomalies,
    "freshness_anomalies": lambda call: _learned(call, "freshness"),
    "schema_changes": lambda call: _learned(call, "schema"),
    "volume_anomalies": lambda call: _learned(call, "row_count"),
}
