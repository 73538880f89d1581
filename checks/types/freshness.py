from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, Self

from tablewatch.checks.arrival import lateness
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Fitting
from tablewatch.checks.evidence import Evidence, Facts, Refresh
from tablewatch.checks.fields import Column, Duration
from tablewatch.checks.formats import TimeFormat
from tablewatch.checks.measures import Extent, Latest, Measure, Newest, Rows
from tablewatch.checks.observations import Damage, Past
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import ALL, Span, from_millis, to_millis
from tablewatch.checks.results import NOTHING_DUE, Status, Verdict
from tablewatch.checks.segments.ages import judge_ages, judge_presence, last_seen
from tablewatch.checks.segments.check import SegmentedCheck, refusal
from tablewatch.checks.segments.measures import Arrivals
from tablewatch.checks.segments.ranges import Expectation
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.wording import count, duration, iso

# A materialized view may miss a refresh or two without anyone needing to know.
_REFRESHES_ALLOWED = 3
_LEAST_REFRESH_LAG = timedelta(minutes=30)


class _Age(NamedTuple):
    """How old the newest data is, and how a result tells of that."""

    length: timedelta | None
    words: str
    details: dict[str, Any]

    @classmethod
    def of(cls, latest: Latest, evidence: Evidence) -> Self:
        newest = None if latest.millis is None else min(from_millis(latest.millis), evidence.at)
        details = {"newest": newest and iso(newest), "future_rows": latest.future_rows}
        if latest.unreadable_rows:
            details["unreadable_rows"] = latest.unreadable_rows
        if (refresh := evidence.facts.refresh) and refresh.watermark:
            details["refreshed"] = iso(refresh.watermark)
        length = None if newest is None else evidence.at - newest
        words = "no data" if length is None else f"newest data is {duration(length)} old"
        return cls(length, words + _left_out(latest), details)

    @property
    def seconds(self) -> int | None:
        return None if self.length is None else round(self.length.total_seconds())


class Freshness(SegmentedCheck):
    """Fails when the newest data is too old, or there is none."""

    type: Literal["freshness"]
    column: Column | None = None
    format: TimeFormat | None = None
    max_age: Duration | None = None

    clocked = True
    needs_partitions = False
    judges_backfills = False
    newest_only = True

    def can_be_accepted(self, calendar: Calendar) -> bool:
        return self.by is not None or self.learns_cadence(calendar)

    def fitted(self, fitting: Fitting) -> Self:
        if self.by and self.max_age is not None and self._newest(fitting.calendar) is None:
            raise ValueError('nothing says when each segment\'s data arrived: set "column"')
        return super().fitted(fitting)

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        newest = self._newest(calendar)
        measures: list[Measure[Any]] = [newest] if newest else []
        if newest is None or self._max_age(calendar) is None:
            measures.append(Rows())
        if self.by and newest and self.max_age is not None:
            measures.append(self.by_segment(Arrivals(newest.time), Extent.RECENT))
        elif self.by:
            measures.append(self.by_segment(Rows()))
        return measures

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        return Expectation().history_read(calendar, reads) if self.by else None

    def reads_rows(self, facts: Facts) -> bool:
        return not facts.refresh or bool(self.column or self.by)

    def judge(self, evidence: Evidence) -> Verdict:
        whole = self._judge_whole(evidence)
        if self.by is None:
            return whole
        if refused := refusal(evidence):
            return refused
        if whole.status is not Status.PASS:  # every segment would only repeat it
            return whole
        if self.max_age is None:
            return judge_presence(evidence, whole)
        return judge_ages(evidence, self.max_age, whole)

    def observe(
        self, measure: Measure[Any], evidence: Evidence, verdict: Verdict, damage: Damage
    ) -> Past:
        if measure.over is Extent.RECENT:
            return last_seen(evidence)
        return super().observe(measure, evidence, verdict, damage)

    def _judge_whole(self, evidence: Evidence) -> Verdict:
        calendar, refresh = evidence.calendar, evidence.facts.refresh
        if refresh:
            verdict = self._judge_refresh(refresh, evidence.at)
            if verdict.status is Status.FAIL or self.column is None:
                return verdict
        latest, measure = self._find_latest(evidence), self._newest(calendar)
        if measure and latest.unreadable_rows and latest.millis is None and not latest.future_rows:
            return Verdict(Status.ERROR, measure.time.misfit_message)
        age = _Age.of(latest, evidence)
        if (max_age := self._max_age(calendar)) is not None:
            return self._judge_age(evidence, age, max_age)
        return self._judge_arrival(evidence, age)

    def _judge_age(self, evidence: Evidence, age: _Age, max_age: timedelta) -> Verdict:
        is_stale = age.length is None or age.length > max_age
        is_unknown = age.length is None or (is_stale and evidence.facts.streamed)
        if is_unknown and self._newest(evidence.calendar) is None and evidence.total(Rows()):
            return Verdict(Status.ERROR, 'nothing says when data last arrived: set "column"')
        named = f" in {self.column}" if self.column else ""
        limit, words = duration(max_age), age.words
        if is_stale:  # an age just past the limit would read as the limit itself
            words = words.replace(f"is {limit} old", f"is over {limit} old")
        message = f"{words}{named}; expected data at most {limit} old"
        status = Status.FAIL if is_stale else Status.PASS
        return Verdict(status, message, age.seconds, (), age.details)

    def _judge_arrival(self, evidence: Evidence, age: _Age) -> Verdict:
        """With no limit on the age, the load that is due must have come."""
        details = dict(age.details)
        if evidence.timetable and not evidence.facts.refresh:
            details |= lateness.expectation(evidence.timetable, evidence.at)
        if (cadence := evidence.cadence) and self.learns_cadence(evidence.calendar):
            details |= lateness.next_write(cadence)
            if evidence.at >= cadence.due and evidence.total(Rows()):
                silence = round((evidence.at - cadence.written).total_seconds())
                message = lateness.stalled(cadence, evidence.at)
                return Verdict(Status.FAIL, message, silence, (ALL.label,), details)
        if late := self._find_late(evidence):
            label, reason = late
            return Verdict(Status.FAIL, f"{reason}; {age.words}", age.seconds, (label,), details)
        due = [*evidence.spans[-1:], *evidence.unflagged[-1:]]
        if not due:
            return NOTHING_DUE
        last = max(due, key=lambda span: span.start)
        place = evidence.place([last.label])
        if last in evidence.unflagged or not evidence.each(Rows())[last]:
            state = "not ready" if last in evidence.unflagged else "no rows"
            message = f"{state}{place}; {self._when_expected(last, evidence)}; {age.words}"
            return Verdict(Status.FAIL, message, age.seconds, (last.label,), details)
        if age.length is None and self.column:
            message = f"{age.words} in {self.column}; expected some"
            return Verdict(Status.FAIL, message, None, (), details)
        message = f"there are rows{place}" + ("" if age.length is None else f"; {age.words}")
        return Verdict(Status.PASS, message + self._habit(evidence), age.seconds, (), details)

    def _habit(self, evidence: Evidence) -> str:
        """For the end of a message: what has been learned, if anything."""
        if evidence.cadence:
            return f"; {lateness.usually_written(evidence.cadence)}"
        awaited = evidence.timetable and evidence.timetable.awaited(evidence.at)
        habit = awaited and lateness.usually_here(awaited, evidence.calendar)
        return f"; the next is {habit}" if habit else ""

    def learns_cadence(self, calendar: Calendar) -> bool:
        is_told = self._max_age(calendar) is not None or self.column or self.where or self.by
        return calendar.partition is None and not is_told

    def _when_expected(self, span: Span, evidence: Evidence) -> str:
        if not evidence.partitioned:
            return "expected rows"
        if expected := evidence.timetable and evidence.timetable.find(span.label):
            return lateness.when_expected(expected, evidence.calendar)
        return f"expected rows by {iso(evidence.calendar.due_at(span))}"

    def _find_late(self, evidence: Evidence) -> tuple[str, str] | None:
        """A load that is late, although the newest due partition has rows."""
        if not evidence.timetable or not evidence.spans or self.where:
            return None
        return lateness.late_load(evidence.timetable, evidence.spans[-1].label, evidence.at)

    def _max_age(self, calendar: Calendar) -> timedelta | None:
        is_live = calendar.window or calendar.lag
        return calendar.lag if self.max_age is None and is_live else self.max_age

    def _newest(self, calendar: Calendar) -> Newest | None:
        time = calendar.partition and calendar.partition.time
        partitioned_by = time and [column.casefold() for column in time.columns]
        if self.column and (self.format or partitioned_by != [self.column.casefold()]):
            time = TimeColumn((self.column,), self.format)
        return Newest(time, over=Extent.RECENT) if time else None

    def _find_latest(self, evidence: Evidence) -> Latest:
        measure = self._newest(evidence.calendar)
        if measure is None:
            loaded = evidence.facts.loaded if evidence.total(Rows()) else None
            return Latest(to_millis(loaded) if loaded else None, 0)
        found = evidence.each(measure).values()
        return Latest(
            max((latest.millis for latest in found if latest.millis is not None), default=None),
            sum(latest.future_rows for latest in found),
            sum(latest.unreadable_rows for latest in found) + evidence.facts.unreadable_rows,
        )

    def _judge_refresh(self, refresh: Refresh, at: datetime) -> Verdict:
        allowed = max(refresh.interval * _REFRESHES_ALLOWED, _LEAST_REFRESH_LAG)
        if self.max_age is not None and self.column is None:
            allowed = self.max_age
        behind = max(at - (refresh.behind_since or at), timedelta(0))
        refreshed = refresh.watermark and iso(refresh.watermark)
        # A manual refresh clears no error and needs no schedule, so the watermark comes first.
        if refresh.behind_since is None:
            status, message = Status.PASS, "the view is level with its base table"
        elif refresh.error:
            status, message = Status.FAIL, f"the last refresh failed: {refresh.error}"
        else:
            status = Status.FAIL if behind > allowed else Status.PASS
            message = f"the view is {duration(behind)} behind its base table"
            message += f"; expected at most {duration(allowed)}"
            if not refresh.enabled:
                message += "; automatic refresh is off"
        message += f"; refreshed up to {refreshed}" if refreshed else "; never refreshed"
        details = {"newest": refreshed, "future_rows": 0, "refreshed": refreshed}
        return Verdict(status, message, round(behind.total_seconds()), (), details)


def _left_out(latest: Latest) -> str:
    reasons = {
        "dated in the future": latest.future_rows,
        "with an unreadable time": latest.unreadable_rows,
    }
    counts = [f"{count(rows, 'row')} {reason}" for reason, rows in reasons.items() if rows]
    return f", not counting {' and '.join(counts)}" if counts else ""
