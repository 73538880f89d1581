from collections.abc import Mapping
from datetime import UTC, datetime
from typing import ClassVar

from tablewatch.checks.schema import Kind
from tablewatch.monitor.sql.dialect import Dialect

_ZONED_NANOSECONDS = "TIMESTAMPTZ_NS"
"""What pandas's zoned times become. sqlglot does not know it, nor do most time functions."""
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_WALL_TIMES = ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")


def quoted(text: str) -> str:
    """As `terms.text`, which is too slow for thousands of file names, and loads sqlglot."""
    return "'" + text.replace("'", "''") + "'"


def identifier(*parts: str) -> str:
    """As `terms.quote`, likewise."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


class DuckDBDialect(Dialect):
    """The SQL of the embedded engines: https://duckdb.org/docs/stable/sql/introduction"""

    name = "duckdb"
    kinds: ClassVar[Mapping[str, Kind]] = {
        **dict.fromkeys((*_INTEGERS, *(f"U{name}" for name in _INTEGERS)), Kind.INTEGER),
        **dict.fromkeys(("FLOAT", "DOUBLE"), Kind.FLOAT),
        **dict.fromkeys(("VARCHAR", "ENUM", "UUID"), Kind.TEXT),
        **dict.fromkeys(_WALL_TIMES, Kind.WALL_TIME),
        **dict.fromkeys(("TIMESTAMPTZ", _ZONED_NANOSECONDS), Kind.INSTANT),
        "DECIMAL": Kind.DECIMAL,
        "DATE": Kind.DATE,
        "BOOLEAN": Kind.BOOLEAN,
        "BIT": Kind.OTHER,  # sqlglot takes it for an integer
    }
    """With the usual ones, so that a pass over unchanged tables need not load sqlglot."""
    single_floats = ("FLOAT",)
    largest_integer = 2**127 - 1

    millis = "epoch_us(x) // 1000"  # epoch_ms rounds, and refuses TIMESTAMP_NS
    days_since = "x - y"
    try_pattern = "TRY_STRPTIME(x, y)"
    divide = "x // y"
    is_nan = "ISNAN(x)"
    several_values = "MIN(x) IS DISTINCT FROM MAX(x)"  # it needs no hash table
    fuses_filters = True
    prunes_by_number = False
    exact_text = 'x COLLATE "binary"'

    def type_name(self, written: str) -> str:
        return super().type_name(written.replace(" WITH TIME ZONE", "TZ"))

    def second_digits(self, written: str) -> int:
        return 9 if written.endswith("_NS") else 6

    def time_range(self, written: str) -> tuple[datetime, datetime]:
        if self.second_digits(written) == 9:  # in 64 bits
            return datetime(1678, 1, 1, tzinfo=UTC), datetime(2262, 1, 1, tzinfo=UTC)
        return super().time_range(written)

    def time_type(self, kind: Kind, digits: int) -> str:
        return super().time_type(kind, digits) + ("_NS" if digits > 6 else "")

    def as_timestamp(self, written: str) -> str:
        if written != _ZONED_NANOSECONDS:
            return "x"
        # A cast would round the last instant of a day into the next.
        return "CAST(make_timestamp(epoch_ns(CAST(x AS TIMESTAMP_NS)) // 1000) AS TIMESTAMPTZ)"
