"""How an engine's SQL differs, beyond what sqlglot knows.

Reading the configuration imports this, so it holds only text and never imports sqlglot.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar
from zoneinfo import ZoneInfo

from tablewatch.checks.schema import Kind


class Dialect:
    """One engine's types and SQL templates. A subclass states only how it differs.

    A template is SQL in the dialect, in which `x` and `y` stand for arguments. The engine's
    session must be in UTC.
    """

    name: ClassVar[str]
    """As sqlglot calls it."""

    rewrites: ClassVar[Mapping[str, str]] = {}
    """Templates for the calls that sqlglot writes wrongly, by the name of their class."""
    casts: ClassVar[Mapping[str, str]] = {}
    """The types that sqlglot writes too coarsely, by its name for them."""
    aliases_hide_columns: ClassVar[bool] = False
    """Whether a name in WHERE means the SELECT's alias, if a column has that name too."""
    wide_sum: ClassVar[str | None] = None
    """The sum of the integers `x`, where SUM would wrap around."""
    posix_regex: ClassVar[bool] = False
    """Whether its regular expressions lack (?:...), and REGEXP_LIKE must match the whole text."""

    # Types. Each is known by `type_name`.

    kinds: ClassVar[Mapping[str, Kind]] = {}
    """Types that sqlglot is not asked about, such as those that it does not know or misreads."""
    wrappers: ClassVar[tuple[str, ...]] = ()
    """Types that only say how the one in their parentheses is stored."""
    single_floats: ClassVar[tuple[str, ...]] = ("REAL",)
    decimals: ClassVar[Mapping[str, tuple[int, int]]] = {}
    """The digits in all, and after the point, of decimal types that do not state them."""
    largest_integer: ClassVar[int] = 2**63 - 1
    """That can be written as a literal."""

    # Times

    millis: ClassVar[str]
    """Whole milliseconds from 1970 to `x`, a date or a timestamp; with no zone, in UTC."""
    localize: ClassVar[str] = "x AT TIME ZONE y"
    """The instant at which clocks in zone `y` show `x`, a timestamp with no zone."""
    wall_clock: ClassVar[str] = "x AT TIME ZONE y"
    """The timestamp with no zone that clocks in zone `y` show at the instant `x`."""

    zero_date: ClassVar[str | None] = None
    """Whether the date or timestamp `x` is the engine's stand-in for NULL."""
    days_since: ClassVar[str | None] = None
    """The days from the date `y` to the date `x`, if that is quicker than dividing `millis`."""
    bucket: ClassVar[str | None] = None
    """How many of the sorted times in the array `y` are at most `x`, if that is quick to tell."""

    # Reading text. Each gives NULL, and no error, where `x` does not fit.

    try_cast: ClassVar[str] = "TRY_CAST(x AS {type})"
    try_iso: ClassVar[str] = "TRY_CAST(x AS TIMESTAMPTZ)"
    """The instant of ISO 8601 text, in UTC unless it ends in an offset or a zone's name."""
    try_pattern: ClassVar[str]
    """The timestamp that `x` writes in the format `y`, in a function that sqlglot translates."""

    # Comparing

    divide: ClassVar[str] = "x / y"
    """The whole part of `x` over `y`, both non-negative integers."""
    is_nan: ClassVar[str] = "IS_NAN(x)"
    decimal_size: ClassVar[str | None] = None
    """The absolute value of the decimal `x` as a float, where a plain cast can fail."""
    exact_text: ClassVar[str] = "x"
    """The text `x`, compared letter for letter whatever its column's collation."""
    groupable: ClassVar[str] = "x"
    """A value that is equal wherever `x`, a struct, an array or a float, is."""
    groups_floats: ClassVar[bool] = False
    """Whether floats need no `groupable`."""
    prunes_by_number: ClassVar[bool] = True
    """Whether a table may be stored by a number, which is then read only within ranges."""
    any_value: ClassVar[str] = "ANY_VALUE(x)"
    """An aggregate of any type, which is NULL only if every `x` is."""
    several_values: ClassVar[str] = "COUNT(DISTINCT x) > 1"
    """Whether a group has two different values of `x`, of any type, besides NULL."""
    grouping_sets: ClassVar[bool] = True
    """Whether it has GROUP BY GROUPING SETS."""
    fuses_filters: ClassVar[bool] = False
    """Whether users' filters are counted in one read. Not where each may prune, or use an index."""
    groups_by_index: ClassVar[bool] = False
    """Whether GROUP BY a bare column can follow an index, where an expression needs a sort."""

    def hash(self, arguments: Sequence[str]) -> str:
        """A template for a number that is the same for equal keys, NULLs included."""
        return f"hash({', '.join(arguments)})"

    def in_zone(self, template: str, zone: ZoneInfo) -> str:
        """`localize`, `wall_clock` or any other template, for an engine that lacks zones' rules."""
        return template

    def try_cast_to(self, type_: str) -> str:
        return self.try_cast.format(type=type_)

    def time_pattern(self, strftime: str) -> str:
        """The `y` of `try_pattern`, where sqlglot does not translate it."""
        return strftime

    def orderable(self, written: str) -> str:
        """A template that gives a value of this type to MAX, and keeps different values apart."""
        return "x"

    def type_name(self, written: str) -> str:
        """A type's first word, in capitals, inside any wrappers."""
        words = re.findall(r"\w+", written.upper())
        return next((word for word in words if word not in self.wrappers), "")

    def decimal_type(self, scale: int) -> str:
        """The widest decimal type, with room for `scale` digits after the point."""
        return f"DECIMAL(38, {scale})"

    def second_digits(self, written: str) -> int:
        """How many digits of a second a timestamp type can be compared with."""
        return 6

    def time_range(self, written: str) -> tuple[datetime, datetime]:
        """The earliest and the latest time that a type can be compared with."""
        return datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

    def time_type(self, kind: Kind, digits: int) -> str:
        """The type of a literal that needs `digits` digits of a second."""
        return {Kind.DATE: "DATE", Kind.WALL_TIME: "TIMESTAMP", Kind.INSTANT: "TIMESTAMPTZ"}[kind]

    def as_timestamp(self, written: str) -> str:
        """A template that gives a value of this type to the engine's time functions."""
        return "x"
