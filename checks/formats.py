"""How a string or integer column writes a time."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tablewatch.checks.fields import keyword, parsed_by
from tablewatch.checks.periods import Period, Span, from_millis, from_wall, parse_label

ZONE_REGEX = r"\s*(?:UTC|GMT)?([+-]\d\d(?::?\d\d)?|[A-Za-z]+(?:/[\w/+-]+)?)(?:\[.*\])?$"
"""An offset or a name, at the end of a text. Java adds the name to the offset, in brackets."""
ZONED_ISO_REGEX = r":\d\d(?:\.\d+)?" + ZONE_REGEX

_PER_SECOND = {
    spelling: per_second
    for spellings, per_second in {
        "%s s seconds epoch": 1,
        "ms millis milliseconds": 1_000,
        "us micros microseconds": 1_000_000,
    }.items()
    for spelling in spellings.split()
}
_DIRECTIVES = "YmdHMSf"
_LETTERS = {"yyyy": "%Y", "YYYY": "%Y", "MM": "%m", "dd": "%d", "DD": "%d", "HH": "%H"}
_ZONE_DIRECTIVE = re.compile(r"\s*(%:?z|%Z|Z|UTC|GMT|[+-]\d\d:?\d\d)$")
"""What ends a pattern whose text says its zone."""
_ABBREVIATIONS = {
    "+00:00": "Z UT UTC GMT WET",
    "+01:00": "CET WEST BST",
    "+02:00": "CEST EET SAST",
    "+03:00": "EEST MSK",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+10:00": "AEST",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
    "-04:00": "EDT",
    "-05:00": "EST CDT",
    "-06:00": "CST MDT",
    "-07:00": "MST PDT",
    "-08:00": "PST AKDT",
    "-09:00": "AKST",
    "-10:00": "HST",
}


@cache
def abbreviations(zone: tzinfo) -> dict[str, str]:
    """The offset of each short name for a zone. Some have several meanings, and `zone`'s wins."""
    common = {name: offset for offset, names in _ABBREVIATIONS.items() for name in names.split()}
    seasons = (datetime(2026, month, 1, tzinfo=zone) for month in (1, 7))
    return common | {f"{day:%Z}": day.isoformat()[-6:] for day in seasons if f"{day:%Z}".isalpha()}


@dataclass(frozen=True)
class Format:
    """A strftime `pattern`, or a count `per_second` since 1970, or, with neither, ISO 8601."""

    pattern: str = ""
    per_second: int = 0

    @classmethod
    def parse(cls, value: Any) -> "Format":
        text = str(value)
        word = re.sub(r"^(epoch|unix)_", "", keyword(text)).replace("unix", "epoch")
        if word in _PER_SECOND:
            return cls(per_second=_PER_SECOND[word])
        if word.startswith("iso"):
            return cls()
        if "%" not in text:
            text = re.sub("|".join(_LETTERS), lambda found: _LETTERS[found[0]], text)
        text = text.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
        parsed = cls(text)
        used = re.findall("%(.?)", parsed.wall_pattern.replace("%y", "%Y"))
        wanted = _DIRECTIVES[: max(len(used), 2)]
        if sorted(used) != sorted(wanted) or re.search(
            "[a-z]{2}", re.sub("%.", " ", parsed.wall_pattern)
        ):
            raise ValueError(
                f'"{value}" is not a time format: use epoch_seconds, epoch_millis, epoch_micros,'
                " iso, or a pattern of %Y and %m and, as needed, %d, %H, %M, %S and %f,"
                " with %z or %Z at the end of a time of day"
            )
        return parsed

    @cached_property
    def says_zone(self) -> bool:
        """Whether the pattern ends in a zone, which makes each value an instant."""
        return "%H" in self.pattern and bool(_ZONE_DIRECTIVE.search(self.pattern))

    @cached_property
    def wall_pattern(self) -> str:
        """The pattern without its zone."""
        return _ZONE_DIRECTIVE.sub("", self.pattern) if self.says_zone else self.pattern

    @cached_property
    def period(self) -> Period | None:
        """How much time one value stands for; None for an instant."""
        return {2: Period.MONTH, 3: Period.DAY, 4: Period.HOUR}.get(self.wall_pattern.count("%"))

    @cached_property
    def sorts(self) -> bool:
        """Whether later times are greater values."""
        # A fraction may be written with any number of digits.
        return self.sorts_by_day and not self.says_zone and "%f" not in self.pattern

    @cached_property
    def sorts_by_day(self) -> bool:
        """Whether times that are days apart sort, whatever their zones."""
        used = re.findall("%(.)", self.wall_pattern.replace("%y", "%Y"))
        return _DIRECTIVES.startswith("".join(used))

    @cached_property
    def regex(self) -> str:
        """What a text must start with to sort by its time. Empty if it is never compared so."""
        if self.per_second or not self.sorts:
            return ""
        written = re.escape(self.pattern or "%Y-%m").replace("%Y", r"\d{4}")
        return "^" + re.sub("%.", r"\\d\\d", written)

    def span(self, text: str, zone: tzinfo) -> Span:
        """The time that one value stands for. Raises ValueError if it does not fit."""
        period: Period | None
        if self.per_second:
            return _instant(from_millis(int(text) * 1_000 // self.per_second))
        if self.says_zone or (not self.pattern and re.search(ZONED_ISO_REGEX, text)):
            text, zone = _split_zone(text, zone)
        if self.pattern:
            start, period = datetime.strptime(text, self.wall_pattern), self.period
        elif len(text) <= len("2024-01-22T13"):
            start, period = parse_label(text)
        else:
            start, period = datetime.fromisoformat(text), None
        if start.year >= 9999:
            raise ValueError("the year is out of range")
        if period:
            return Span(from_wall(start, zone), from_wall(period.shift(start, 1), zone))
        return _instant(start.astimezone(UTC) if start.tzinfo else from_wall(start, zone))


def _split_zone(text: str, table_zone: tzinfo) -> tuple[str, tzinfo]:
    """The wall time of a text, and the zone that it says."""
    found = re.search(ZONE_REGEX, text)
    if not found:
        raise ValueError("it has no zone")
    wall, written = text[: found.start()], found[1]
    if "/" in written:
        try:
            return wall, ZoneInfo(written)
        except ZoneInfoNotFoundError:
            raise ValueError("its zone is unknown") from None
    offset = abbreviations(table_zone).get(written.upper(), written)
    return wall, datetime.fromisoformat(f"2000-01-01T00:00{offset}").tzinfo or UTC


def _instant(moment: datetime) -> Span:
    return Span(moment, moment + timedelta(milliseconds=1))


TimeFormat = Annotated[Format, parsed_by(Format.parse)]
