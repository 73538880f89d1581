from datetime import date, timedelta
from typing import Annotated

import pytest
from pydantic import TypeAdapter, ValidationError

from tablewatch.checks import fields, names, wording
from tablewatch.checks.cron import Cron
from tablewatch.checks.formats import Format, TimeFormat

DATE = Annotated[date, fields.parsed_by(fields.parse_date)]


@pytest.mark.parametrize(
    ("kind", "typed", "expected"),
    [
        (fields.Duration, "90s", timedelta(seconds=90)),
        (fields.Duration, "1h30m", timedelta(minutes=90)),
        (fields.Duration, " 1 Day, 12 HOURS ", timedelta(hours=36)),
        (fields.Duration, "1.5h", timedelta(minutes=90)),
        (fields.Duration, "0", timedelta(0)),
        (fields.Schedule, "10 minutes", timedelta(minutes=10)),
        (fields.Schedule, "1 day 2 hours 3m", timedelta(hours=26, minutes=3)),
        (fields.Schedule, "0 2 1 jan mon", Cron("0 2 1 jan mon")),
        (fields.Scalar, "1,000", "1000"),
        (fields.Values, ["", 1], ("", "1")),
        (fields.Severity, "error", "fail"),
        (fields.Schedule, "@daily", Cron("0 0 * * *")),
        (fields.Schedule, "0  2 * * 7", Cron("0 2 * * 7")),
        (DATE, "2026/7/1", date(2026, 7, 1)),
        (DATE, "20260701", date(2026, 7, 1)),
        (fields.Weekday, "Tues", 1),
        (fields.Weekdays, "Mon - Fri", {0, 1, 2, 3, 4}),
        (fields.Weekdays, "weekdays", {0, 1, 2, 3, 4}),
        (fields.Weekdays, ["SATURDAY", "sun to mon"], {5, 6, 0}),
        (fields.Count, "1,000", 1000),
        (fields.Count, "1e6", 1_000_000),
        (fields.Ratio, "0.5%", 0.005),
        (fields.Bytes, "1.5 GiB", 1.5 * 2**30),
        (fields.Bytes, "10mb", 10**7),
        (fields.Address, "[::1]:80", ("::1", 80)),
        (fields.Address, "9877", ("127.0.0.1", 9877)),
        (fields.Columns, "a, b.c", ("a", "b.c")),
        (fields.Severity, "Warning", "warn"),
        (TimeFormat, "yyyyMMdd", Format("%Y%m%d")),
        (TimeFormat, "epoch_ms", Format(per_second=1000)),
        (TimeFormat, "Unix", Format(per_second=1)),
    ],
)
def test_values_are_read_as_people_type_them(kind, typed, expected):
    assert TypeAdapter(kind).validate_python(typed) == expected


@pytest.mark.parametrize(
    ("kind", "typed", "says"),
    [
        (fields.Duration, "10", "write it like"),
        (fields.Duration, "-5m", "not a duration"),
        (fields.Duration, "1 month", "not a duration"),
        (fields.Duration, "99999999999999d", "ten years"),
        (fields.Schedule, "61 * * * *", "not a cron line"),
        (fields.Schedule, "0 0 */20 * 1#5", "it never fires"),
        (fields.Schedule, "0s", "at least 1s"),
        (DATE, "01/07/2026", "year first"),
        (DATE, "2026-02-30", "not a date"),
        (fields.Weekday, "wendesday", 'did you mean "wednesday"'),
        (fields.Zone, "Europe/Pari", 'did you mean "Europe/Paris"'),
        (fields.Name, "a..b", "not a name"),
        (TimeFormat, "%Y-%b", "not a time format"),
    ],
)
def test_ambiguous_values_are_refused(kind, typed, says):
    with pytest.raises(ValidationError, match=says):
        TypeAdapter(kind).validate_python(typed)


@pytest.mark.parametrize("parts", [("a", "b"), ("a.b", "c"), ('say "hi"',), ("d", "events_*")])
def test_names_survive_joining_and_splitting(parts):
    assert names.split(names.join(*parts)) == parts
    assert not names.is_glob(names.join(*parts))


def test_wording():
    assert wording.duration(timedelta(hours=36, seconds=5)) == "1d 12h"
    ranges = [(1_000, None), (None, "z"), (1, 2), (2, 2)]
    outside = ["below 1,000", "above z", "outside 1 to 2", "not 2"]
    assert [wording.beyond(*ends) for ends in ranges] == outside
    assert wording.listing(list("abc")) == "a, b and c"
    assert wording.listing(list("abcdef")) == "d, e, f and 3 more"
    assert wording.printable("a\x1b[2Jb") == "a [2Jb"
