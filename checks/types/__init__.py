"""The check types. A type's module is loaded only when a table uses it."""

from typing import Annotated

from checks.check import Check
from checks.variants import Variants

CHECKS: Variants[Check] = Variants(
    "check",
    {
        "row_count": "checks.types.row_count:RowCount",
        "freshness": "checks.types.freshness:Freshness",
        "zero_rows": "checks.types.zero_rows:ZeroRows",
        "duplicates": "checks.types.duplicates:Duplicates",
        "not_null": "checks.types.not_null:NotNull",
        "accepted_values": "checks.types.accepted_values:AcceptedValues",
        "range": "checks.types.range:Range",
        "pattern": "checks.types.pattern:Pattern",
        "length": "checks.types.length:Length",
        "sql": "checks.types.sql:Sql",
        "schema": "checks.types.schema:SchemaChange",
        "late_rows": "checks.types.late_rows:LateRows",
        "late_growth": "checks.types.late_growth:LateGrowth",
        "reconcile": "checks.types.reconcile:Reconcile",
        "sample_share": "checks.types.sample_share:SampleShare",
        "iceberg_health": "checks.types.iceberg_health:IcebergHealth",
    },
)
parse_check = CHECKS.parse
AnyCheck = Annotated[Check, CHECKS]
