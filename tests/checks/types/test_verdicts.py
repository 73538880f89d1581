"""Each check as numbers in and a verdict out."""

from datetime import UTC, datetime, timedelta

import pytest

from tablewatch.checks.evidence import Evidence, Facts, Refresh
from tablewatch.checks.measures import Extent, Newest, Rows
from tablewatch.checks.observations import Damage, Observation
from tablewatch.checks.periods import ALL, to_millis
from tablewatch.checks.schema import Field, Kind, Schema
from tablewatch.checks.table import Table

AT = datetime(2026, 7, 1, 12, tzinfo=UTC)
NO_COLUMNS = Facts(Schema(()))


def judge(check, **numbers):
    return judge_and_observe(check, **numbers)[0]


def judge_and_observe(
    check, rows=(10, 10), found=(0, 0), facts=NO_COLUMNS, past=None, registered=()
):
    """`rows` and `found` are the row counts and the other measure, on 29 and 30 June."""
    partition = {"column": "day", "lookback": 2}
    table = Table.model_validate(
        {"name": "t", "source": "s", "partition": partition, "checks": [check]}
    )
    due_partitions, (check,) = table.calendar.due_partitions(AT), table.checks
    measured = {}
    for measure in check.measures(table.calendar):
        own_rows = isinstance(measure, Rows) and not measure.of
        cells = [c if isinstance(c, list) else [c] for c in (rows if own_rows else found)]
        if isinstance(measure, Newest) and found == (0, 0):
            cells = [measure.empty] * 2
        assert measure.over in (Extent.DUE, Extent.RECENT)
        measured[measure] = dict(zip(due_partitions.spans, cells, strict=True))
    present = frozenset(due_partitions.spans[n] for n in registered)
    known = dict.fromkeys(check.remembers(table.calendar), past or {})
    evidence = Evidence(
        AT, due_partitions, facts, due_partitions.spans, measured, present, (), known
    )
    verdict, damage = check.judge(evidence), Damage(frozenset(), {})
    return verdict, next((check.observe(m, evidence, verdict, damage) for m in known), None)


def hours_ago(hours, future_rows=0):
    millis = to_millis(AT - timedelta(hours=hours))
    return [millis, millis, future_rows, None]


@pytest.mark.parametrize(
    ("check", "numbers", "status", "value", "message"),
    [
        (
            {"type": "row_count", "min": 1000},
            {"rows": (999, 1000)},
            "fail",
            1000,
            "999 rows in 2026-06-29; expected at least 1,000",
        ),
        (
            {"type": "row_count", "min": 0, "max": 10},
            {"rows": (10, 0)},
            "pass",
            0,
            "0 rows in 2026-06-30; expected 0 to 10",
        ),
        (
            "zero_rows",
            {"rows": (0, 0), "registered": [1]},
            "fail",
            2,
            "2026-06-29 is missing; 2026-06-30 is there with no rows;"
            " expected rows in every due partition",
        ),
        (
            {"type": "freshness", "max_age": "36h"},
            {"found": (hours_ago(72), hours_ago(60, future_rows=1))},
            "fail",
            60 * 3600,
            "newest data is 2d 12h old, not counting 1 row dated in the future;"
            " expected data at most 1d 12h old",
        ),
        (
            {"type": "freshness", "max_age": "36h"},
            {"found": (hours_ago(72), hours_ago(36.5))},
            "fail",
            36.5 * 3600,
            "newest data is over 1d 12h old; expected data at most 1d 12h old",
        ),
        (
            "freshness",
            {"rows": (5, 0)},
            "fail",
            None,
            "no rows in 2026-06-30; expected rows by 2026-07-01T00:00:00Z; no data",
        ),
        (
            {"type": "duplicates", "key": "document_id"},
            {"rows": (99, 99), "found": ([0, 0], [12, 9])},
            "fail",
            12,
            "12 surplus rows on 9 document_id values in 2026-06-30",
        ),
        (
            {"type": "duplicates", "key": "a, b", "max_ratio": "7%"},
            {"rows": (100, 100), "found": ([7, 1], [7, 7])},
            "pass",
            14,
            "14 surplus rows on 8 (a, b) values in 2 partitions up to 2026-06-30 (7%);"
            " expected at most 7%",
        ),
        (
            {"type": "not_null", "column": "id", "max_ratio": 0.1},
            {"found": (1, 2)},
            "fail",
            2,
            "2 rows with NULL in id in 2026-06-30 (20%); expected at most 10%",
        ),
        (
            {"type": "sample_share", "table": "parent"},
            {"rows": (105, 50), "found": (10_000, 10_000)},
            "fail",
            -50,
            "50 rows in 2026-06-30; expected 100, 1% of parent, within 20%",
        ),
        (
            "late_growth",
            {
                "rows": (12, 10),
                "past": {"2026-06-28": Observation([1], 0), "2026-06-29": Observation([10], 0)},
            },
            "fail",
            2,
            "2 rows arrived after closing in 2026-06-29; expected none",
        ),
    ],
)
def test_verdicts(check, numbers, status, value, message):
    verdict = judge(check, **numbers)
    assert (verdict.status, verdict.value, verdict.message) == (status, value, message)


def test_a_partition_closes_only_once_it_has_rows():
    _, past = judge_and_observe("late_growth", rows=(10, 0))
    assert past == {"2026-06-29": Observation([10], int(AT.timestamp()))}
    assert judge("late_growth", rows=(10, 7), past=past).status == "pass"


def test_a_dropped_or_retyped_column_fails_and_an_added_one_does_not():
    def facts(**types):
        return Facts(Schema(tuple(Field(name, Kind.OTHER, t) for name, t in types.items())))

    first, past = judge_and_observe("schema", facts=facts(a="INT", b="TEXT"))
    added, past = judge_and_observe("schema", facts=facts(a="INT", b="TEXT", c="DATE"), past=past)
    broken, past = judge_and_observe("schema", facts=facts(a="TEXT", b="TEXT"), past=past)
    again, past = judge_and_observe("schema", facts=facts(a="TEXT", b="TEXT"), past=past)
    assert [v.status for v in (first, added, broken, again)] == ["pass", "pass", "fail", "fail"]
    assert broken.details == {"dropped": ["c"], "retyped": ["a"]}


@pytest.mark.parametrize(
    ("enabled", "behind_minutes", "error", "status", "says"),
    [
        (True, None, None, "pass", "level with its base table"),
        (True, 20, None, "pass", "20m behind"),
        (True, 31, None, "fail", "31m behind"),
        (False, None, None, "pass", "level"),
        (False, 20, None, "pass", "20m behind"),
        (False, 31, None, "fail", "refresh is off"),
        (True, None, "mended by a manual refresh", "pass", "level"),
        (True, 1, "the base table's schema changed", "fail", "schema changed"),
    ],
)
def test_a_materialized_view_is_judged_by_its_refresh(enabled, behind_minutes, error, status, says):
    since = behind_minutes and AT - timedelta(minutes=behind_minutes)
    refresh = Refresh(enabled, AT - timedelta(days=30), since, timedelta(minutes=10), error)
    verdict = judge("freshness", facts=Facts(Schema(()), refresh=refresh))
    assert verdict.status == status
    assert says in verdict.message


@pytest.mark.parametrize(
    ("allowed", "status", "message"),
    [
        ({}, "fail", "2 rows with NULL or blank text in day in the whole table; expected none"),
        ({"max_ratio": 0.01}, "fail", "in the whole table (2%); expected at most 1%"),
        ({"max_ratio": 0.05}, "pass", "(2%); expected at most 5%"),
    ],
)
def test_blank_dates_are_a_share_of_the_whole_table(allowed, status, message):
    check = {"type": "not_null", "column": "day", "missing": "blank", **allowed}
    table = Table(name="t", source="s", partition={"column": "day"}, checks=[check])
    due, (check,) = table.calendar.due_partitions(AT), table.checks
    measured = {each: {ALL: [2]} for each in check.measures(table.calendar)}
    measured[Rows()] = {span: [10] for span in due.spans}
    if Rows(over=Extent.TABLE) in measured:
        measured[Rows(over=Extent.TABLE)] = {ALL: [100]}
    verdict = check.judge(Evidence(AT, due, NO_COLUMNS, due.spans, measured))
    assert (verdict.status, verdict.partitions) == (status, ())
    assert verdict.message.endswith(message)


def test_an_empty_text_shows_among_the_accepted_values():
    verdict = judge({"type": "accepted_values", "column": "c", "values": ["", "a"]}, found=(0, 1))
    assert 'c other than "" and a' in verdict.message
