"""The `profile` check as it runs on one table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import AcceptedFinding, Fitting
from tablewatch.checks.disclosure import HideValues, is_among, is_hidden
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Extent, Measure
from tablewatch.checks.observations import Damage, Past
from tablewatch.checks.profile.findings import Finding, findings, unaccepted
from tablewatch.checks.profile.first_sights import first_sight_of, first_sights
from tablewatch.checks.profile.history import History, judge_columns
from tablewatch.checks.profile.settling import allowing_for_youth
from tablewatch.checks.profile.summaries import NumberSummary, Summary, TextSummary
from tablewatch.checks.profile.wording import describe
from tablewatch.checks.results import Status, Verdict
from tablewatch.checks.schema import NUMBERS, Kind, Schema
from tablewatch.checks.series.periods import periods_of
from tablewatch.checks.series.rhythm import DAY, TOLERANCE, short_reach
from tablewatch.checks.traits import ReadPolicy
from tablewatch.checks.types.profile import Profile
from tablewatch.checks.wording import count

MOST_COLUMNS = 1_000
_SUMMARIES: dict[Kind, type[Summary]] = {
    **dict.fromkeys(NUMBERS, NumberSummary),
    **dict.fromkeys((Kind.TEXT, Kind.BOOLEAN), TextSummary),
}
_A_CODE = re.compile(
    r"(\w id|\b(code|key|status|state|type|kind|category|class|tier|level|priority|channel))$"
)


class FittedProfile(Profile):
    """A `profile` check that knows which columns it measures."""

    summaries: tuple[Summary, ...]
    left_out: int
    """How many columns are past the limit."""
    accepted: tuple[AcceptedFinding, ...]

    def measures(self, calendar: Calendar) -> list[Measure[Any]]:
        return list(self.summaries)

    def remembers(self, calendar: Calendar) -> list[Measure[Any]]:
        sights = map(first_sight_of, self.summaries) if calendar.partition else ()
        return [*self.summaries, *sights]

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        step = calendar.step
        if reads.free:
            return short_reach(step)
        return 14 if step >= DAY else 5 * DAY // step  # the least that gives a range

    def history(self, evidence: Evidence, periods: int = 0, every_track: bool = False) -> History:
        """Each column's metrics with their ranges, in the judged periods or in the last few."""
        step = evidence.calendar.step
        known = periods_of(evidence, step, short_reach(step), periods)
        cells = {summary: known.cells(evidence, summary) for summary in self.summaries}
        tolerance = TOLERANCE[self.sensitivity]
        history = judge_columns(cells, known.timeline, known.labels, tolerance, every_track)
        return allowing_for_youth(history, evidence) if evidence.partitioned else history

    def judge(self, evidence: Evidence) -> Verdict:
        if not self.summaries:
            return Verdict(Status.SKIPPED, "there is no column to profile")
        # An accepted finding counts for a week's periods on each side, so it must stay in sight.
        week = max(7, 7 * DAY // evidence.calendar.step)
        history = self.history(evidence, len(evidence.spans) + 2 * week if self.accepted else 0)
        due = {span.label for span in evidence.spans} if evidence.partitioned else {evidence.today}
        standing = unaccepted(findings(history.strays), self.accepted, week)
        if found := [each for each in standing if each.partition in due]:
            return replace(self._failure(evidence, found), holds_until=history.holds_until)
        columns = count(len({summary.column for summary in self.summaries}), "column")
        if self.left_out:
            columns = f'the first {columns} (choose others with "columns")'
        status, message = Status.PASS, f"nothing unusual in {columns}{evidence.everywhere}"
        if not history.has_learned:
            status, message = Status.SKIPPED, f"still learning what is usual in {columns}"
        return Verdict(status, message, 0, (), {"findings": []}, holds_until=history.holds_until)

    def observe(
        self, measure: Measure[Any], evidence: Evidence, verdict: Verdict, damage: Damage
    ) -> Past:
        """It keeps only what can bear on a range, since a wide table's summaries are large."""
        if isinstance(measure, Summary) and measure.at_first_sight:
            return first_sights(replace(measure, at_first_sight=False), evidence)
        past = super().observe(measure, evidence, verdict, damage)
        kept = short_reach(evidence.calendar.step) + len(evidence.spans)
        return {label: past[label] for label in sorted(past)[-kept:]} if len(past) > kept else past

    def _failure(self, evidence: Evidence, found: list[Finding]) -> Verdict:
        labels = tuple(dict.fromkeys(each.partition for each in found))
        newest = [each for each in found if each.partition == labels[-1]]
        told = [describe(each, evidence.place(labels[-1:])) for each in newest[:3]]
        if len(newest) > len(told):
            told.append(f"{count(len(newest) - len(told), 'more column')} changed")
        message = ". ".join(told) + evidence.also("unusual", labels)
        listed = [each.as_json() for each in found]
        if not evidence.partitioned:
            labels = (evidence.spans[0].label,)
            listed = [each | {"partition": labels[0]} for each in listed]
        return Verdict(Status.FAIL, message, len(found), labels, {"findings": listed})


@lru_cache(maxsize=1_024)
def fit(check: Profile, fitting: Fitting) -> FittedProfile:
    """Raises ValueError if the check names a column that the table lacks."""
    schema, calendar, hide_values, accepted = fitting
    chosen = list(_chosen(check, schema, calendar))
    summaries = tuple(
        summary
        for column in chosen[:MOST_COLUMNS]
        for summary in _summaries(column, schema, hide_values)
    )
    left_out = max(0, len(chosen) - MOST_COLUMNS)
    return FittedProfile.model_construct(
        **dict(check), summaries=summaries, left_out=left_out, accepted=accepted
    )


def _summaries(column: str, schema: Schema, hide_values: HideValues) -> Iterator[Summary]:
    kind, hidden = schema.leaves[column].kind, is_hidden(column, schema, hide_values)
    yield _SUMMARIES.get(kind, Summary)(column, hidden, over=Extent.HISTORY)
    if kind is Kind.INTEGER and _A_CODE.search(names.words_of(column)):
        yield TextSummary(column, hidden, of_codes=True, over=Extent.HISTORY)


def _chosen(check: Profile, schema: Schema, calendar: Calendar) -> Iterator[str]:
    for column in check.columns if schema.fields else ():
        if not names.is_glob(column):
            schema.find(column)  # a misspelt one is an error
    dating = calendar.partition.time.columns if calendar.partition else ()
    for column in schema.leaves:
        path = names.split(column)
        is_listed = not check.columns or any(is_among(path, each) for each in check.columns)
        if is_listed and not any(is_among(path, each) for each in (*check.exclude, *dating)):
            yield column
