"""The kinds of value that settings hold, each read the way people type it."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    SecretStr,
    WithJsonSchema,
)
from pydantic_core import core_schema

from tablewatch.checks import names
from tablewatch.checks.cron import Cron
from tablewatch.checks.wording import suggestion

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {
    name: seconds
    for spellings, seconds in {
        "ms millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600,
        "d day days": 86_400,
        "w wk wks week weeks": 604_800,
    }.items()
    for name in spellings.split()
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+)(?:[ ,]|and)*")
_LONGEST = timedelta(days=3_660)


class Model(BaseModel):
    """The base of all settings: immutable, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
    )


def parsed_by(parse: Callable[[Any], Any], *json_types: str) -> GetPydanticSchema:
    """Marks a type that `parse` alone builds, from a JSON string unless others are named."""
    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(parse),
        lambda *_: {"type": list(json_types or ["string"])},
    )


def secret_like(pattern: str, complaint: str) -> AfterValidator:
    """Marks a secret that must match `pattern`. One from a file often ends in a newline."""

    def trimmed(secret: SecretStr) -> SecretStr:
        if not re.fullmatch(pattern, text := secret.get_secret_value().strip()):
            raise ValueError(complaint)
        return SecretStr(text)

    return AfterValidator(trimmed)


def check_bounds(low: Any, high: Any, required: bool = False) -> None:
    """For a check's `min` and `max`. Raises ValueError."""
    if required and low is None and high is None:
        raise ValueError('set "min", "max" or both')
    if low is not None and high is not None and low > high:
        raise ValueError('"min" is above "max"')


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    amounts = _AMOUNT.findall(text)
    if text != "0" and (
        not amounts or _AMOUNT.sub("", text) or any(unit not in _SECONDS for _, unit in amounts)
    ):
        raise ValueError(f'"{value}" is not a duration: write it like 90s, 10m, 1h30m or 2 days')
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in amounts)
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f'"{value}" is longer than the limit of ten years')
    return timedelta(seconds=seconds)


def _schedule(value: Any) -> timedelta | Cron:
    if isinstance(value, Cron):
        return value
    text = str(value).strip().lower()
    if re.search(r"[*@]|ly$", text) or (len(text.split()) == 5 and _AMOUNT.sub("", text)):
        return Cron.parse(str(value))
    interval = parse_duration(value)
    if interval < timedelta(seconds=1):
        raise ValueError("must be at least 1s")
    return interval


def parse_date(value: Any) -> date:
    if isinstance(value, date):
        return value
    text = str(value).strip()
    found = re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?|(\d{4})(\d\d)(\d\d)", text)
    if not found:
        raise ValueError(f'"{value}" is not a date: write the year first, as in 2026-07-01')
    year, month, *day = (int(part) for part in found.groups() if part)
    try:
        return date(year, month, day[0] if day else 1)
    except ValueError as error:
        raise ValueError(f'"{value}" is not a date: {error}') from None


def parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").strip())
    except ValueError:
        raise ValueError(f'"{text}" is not a time: write it like 2026-07-01T12:00Z') from None
    if not 1971 <= moment.year <= 9000:
        raise ValueError(f'"{text}" is outside the years 1971 to 9000')
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _weekday(value: Any) -> int:
    text = str(value).strip().lower().rstrip(".")
    for number, name in enumerate(WEEKDAYS):
        if len(text) > 1 and f"{name}s".startswith(text):
            return number
    raise ValueError(f'"{value}" is not a weekday{suggestion(text, WEEKDAYS) or ": name it"}')


def _weekdays(value: Any) -> frozenset[int]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = re.sub(r"weekends?", "sat-sun", re.sub(r"weekdays?", "mon-fri", text.lower()))
    days: set[int] = set()
    for item in re.split(r"[,\s]+", re.sub(r"\s*(-|\.\.|\bto\b)\s*", "-", text).strip()):
        first, _, last = item.partition("-")
        start = _weekday(first)
        days.update((start + n) % 7 for n in range((_weekday(last or first) - start) % 7 + 1))
    return frozenset(days)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(value: Any) -> ZoneInfo:
    text = str(value).strip().replace(" ", "_")
    name = "UTC" if text.upper() in ("UTC", "Z") else _zone_names().get(text.lower())
    if name is None:
        hint = suggestion(text, _zone_names().values()) or ": use a name like Europe/Paris"
        raise ValueError(f'"{value}" is not a time zone{hint}')
    return ZoneInfo(name)


def _ungrouped(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,3}([, ]\d{3})+", value):
        return re.sub("[, ]", "", value)
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", value):
        return float(value)
    return value


def _fraction(value: Any) -> Any:
    percent = re.fullmatch(r"(\d*\.?\d+) *%", value) if isinstance(value, str) else None
    return float(percent[1]) / 100 if percent else value


def _bytes(value: Any) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgtp])(i?))?b?", str(value).strip().lower())
    if not found:
        raise ValueError(f'"{value}" is not a size: write it like 500MB or 1 TiB')
    power = "kmgtp".index(found[2]) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


class HostPort(NamedTuple):
    """A network address, written as `host:port`."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(value: Any) -> HostPort:
    host, _, port = str(value).strip().rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise ValueError(f'"{value}" is not an address: write it like 127.0.0.1:9877')
    return HostPort(host.strip("[]") or "127.0.0.1", int(port))


def _name(value: str) -> str:
    names.split(value)
    return value


def keyword(value: Any) -> Any:
    """`Row Count`, `row-count` and `row_count` are one word."""
    return re.sub(r"[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


def spelt(synonyms: Mapping[str, str]) -> BeforeValidator:
    """Marks a keyword that has other spellings."""
    return BeforeValidator(lambda value: synonyms.get(keyword(str(value)), keyword(value)))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _comma_listed(value: Any) -> Any:
    if isinstance(value, str) and '"' not in value:
        return [part.strip() for part in value.split(",")]
    return _listed(value)


Keyword = BeforeValidator(keyword)
OneOrMany = BeforeValidator(_listed, json_schema_input_type=list[str | float] | str)
CommaListed = BeforeValidator(_comma_listed, json_schema_input_type=list[str] | str)

Duration = Annotated[timedelta, parsed_by(parse_duration, "string", "integer")]
Schedule = Annotated[timedelta | Cron, parsed_by(_schedule)]
CronLine = Annotated[Cron, parsed_by(lambda value: Cron.parse(str(value)))]
Weekday = Annotated[int, parsed_by(_weekday)]
Weekdays = Annotated[frozenset[int], parsed_by(_weekdays, "string", "array")]
Zone = Annotated[ZoneInfo, parsed_by(_zone)]
Bytes = Annotated[int, parsed_by(_bytes, "string", "integer")]
Address = Annotated[HostPort, parsed_by(parse_address, "string", "integer")]
Count = Annotated[int, Field(ge=0), BeforeValidator(_ungrouped)]
Number = Annotated[float, BeforeValidator(_ungrouped)]
Ratio = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(_fraction, json_schema_input_type=float | str)
]
Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Scalar = Annotated[
    Text, BeforeValidator(_ungrouped), WithJsonSchema({"type": ["string", "number"]})
]
Texts = Annotated[tuple[Text, ...], CommaListed]
Value = Annotated[str, Field(coerce_numbers_to_str=True)]
Values = Annotated[tuple[Value, ...], Field(min_length=1), OneOrMany]
Name = Annotated[str, Field(max_length=1_024), AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], CommaListed]
Column = Name
Columns = Annotated[tuple[Column, ...], Field(min_length=1), CommaListed]
Severity = Annotated[Literal["fail", "warn"], spelt({"warning": "warn", "error": "fail"})]
