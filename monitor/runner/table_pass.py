"""One table's pass: what to measure for each check, and what each then sees."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tablewatch.checks.calendar import DuePartitions
from tablewatch.checks.check import AcceptedFinding, Check, Fitting
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Cells, Extent, Measure, Newest
from tablewatch.checks.observations import Past
from tablewatch.checks.periods import ALL, END, Span
from tablewatch.monitor.model.errors import SourceError, bug_report
from tablewatch.monitor.runner import keys, misfit
from tablewatch.monitor.runner.arrivals import ArrivalWatch
from tablewatch.monitor.runner.binding import facts_for, measures_of, remembered_by
from tablewatch.monitor.runner.extents import Extents
from tablewatch.monitor.runner.planner import MeasurementPlanner
from tablewatch.monitor.runner.writes import WriteWatch
from tablewatch.monitor.store.records import Record


class TablePass:
    """One table's checks, from planning their measures to gathering their evidence."""

    def __init__(
        self,
        planner: MeasurementPlanner,
        others: Mapping[str, MeasurementPlanner | SourceError],
        due_partitions: DuePartitions,
        accepted: set[str],
        record: Record,
        accepted_findings: tuple[AcceptedFinding, ...] = (),
        arrivals: ArrivalWatch | None = None,
    ) -> None:
        """`others` are the tables that checks compare with, and `accepted` are known gaps."""
        self.table, self.planner, self.others = planner.table, planner, others
        self.due_partitions, self.record = due_partitions, record
        self.extents = Extents(due_partitions, planner.layout, planner.at, accepted)
        self._errors: dict[str, SourceError] = {}
        self._observed: dict[tuple[str, Measure[Any]], dict[Span, Cells]] = {}
        """By check and measure, the history that need not be read again."""
        self.arrivals, self.timetable = arrivals, arrivals.timetable if arrivals else None
        self.writes: WriteWatch | None = None
        fitting = Fitting(
            planner.layout.facts.schema,
            self.table.calendar,
            self.table.hide_values,
            accepted_findings,
        )
        self.checks = [self._fitted(check, fitting) for check in self.table.checks]

    @property
    def planners(self) -> list[MeasurementPlanner]:
        others = (each for each in self.others.values() if isinstance(each, MeasurementPlanner))
        return [self.planner, *others]

    def plan(self) -> None:
        self._plan_arrival()
        for check in self.checks:
            if check.name in self._errors:
                continue
            try:
                for _, planner, bound in self._measures(check):
                    if isinstance(planner, MeasurementPlanner):
                        self._want(planner, check, bound)
            except Exception as error:  # it must spoil no other check
                self._errors[check.name] = SourceError(bug_report(error))

    def widen(self) -> None:
        """Takes in the first measurements, and plans what they show to be needed too."""
        if self.extents.judged:
            misfit.suspect(self.planner, self.extents.judged[-1])
        for measure, cells in list(self.planner.cells.items()):
            if measure in self.planner.errors:
                continue
            if isinstance(measure, Newest):
                self._look_further_back(measure, cells)
            elif measure.over is Extent.PAST:
                self._count_old_partitions(measure, cells)
        if self.writes:
            self.writes.conclude()

    def evidence(self, check: Check) -> Evidence | SourceError:
        if error := self._errors.get(check.name) or misfit.error_of(self.planner):
            return error
        measured: dict[Measure[Any], Mapping[Span, Cells]] = {}
        for measure, planner, bound in self._measures(check):
            if isinstance(planner, SourceError):
                return planner.about(str(measure.of))
            if error := planner.errors.get(bound):
                return error.about(measure.of) if measure.of else error
            measured[measure] = planner.cells[bound] | self._observed[check.name, bound]
        return Evidence(
            self.planner.at,
            self.due_partitions,
            facts_for(self.table, check, self.planner.layout.facts),
            self.extents.judged,
            measured,
            self.extents.registered,
            self.extents.unflagged,
            {own: self._past(check, bound) for own, bound in remembered_by(self.table, check)},
            self.timetable,
            self.writes.cadence if self.writes else None,
        )

    def leave_to_observations(self, bound: Measure[Any], past: Past) -> None:
        """Keeps the history that `past` holds out of the cache."""
        self.planner.forget(bound, self._observed_history(bound, past))

    def observation_key(self, check: Check, bound: Measure[Any]) -> str:
        phase = self.due_partitions.phase
        return keys.observation_key(check.type, bound, self.table.calendar, phase)

    def _plan_arrival(self) -> None:
        table, facts = self.table, self.planner.layout.facts
        for name, reason in table.load_time_errors(facts.schema).items():
            self._errors[name] = SourceError(reason)
        if not facts.refresh and any(check.learns_cadence(table.calendar) for check in self.checks):
            self.writes = WriteWatch(self.planner, self.record)

    def _fitted(self, check: Check, fitting: Fitting) -> Check:
        try:
            return check.fitted(fitting)
        except ValueError as error:
            self._errors[check.name] = SourceError(str(error))
            return check

    def _past(self, check: Check, bound: Measure[Any]) -> Past:
        observations = self.record.observations
        return observations.get(self.observation_key(check, bound), {}) if observations else {}

    def _measures(
        self, check: Check
    ) -> Iterator[tuple[Measure[Any], MeasurementPlanner | SourceError, Measure[Any]]]:
        """Each measure as the check knows it, its table, and the measure with its filters."""
        wanted = check.reads_rows(self.planner.layout.facts)
        for measure, bound in measures_of(self.table, check) if wanted else ():
            planner = self.others[measure.of] if measure.of else self.planner
            if measure.of and isinstance(planner, MeasurementPlanner):
                if planner.table.where:
                    bound = replace(bound, filters=(planner.table.where, *bound.filters))
                planner = planner.cut_like(self.planner)
            yield measure, planner, bound

    def _want(self, planner: MeasurementPlanner, check: Check, measure: Measure[Any]) -> None:
        spans, judged_from = self.extents.of(measure.over), self.extents.judged_from
        past = self._past(check, measure)
        if worth_reading := check.history_read(self.table.calendar, self.table.traits.reads):
            spans = spans[-worth_reading - len(self.extents.judged) :]
        observed = self._observed[check.name, measure] = self._observed_history(measure, past)
        if observed:
            spans = tuple(span for span in spans if span not in observed)
        elif measure.over is Extent.PAST and self.table.partition and spans:
            if self.table.calendar.window:  # its checks judge windows, and no whole partition
                judged_from = END
            spans = (*self.extents.before(spans[0], past), *spans)
            planner.expect_back(measure, spans, past)
        planner.want(measure, spans, judged_from)

    def _observed_history(self, measure: Measure[Any], past: Past) -> dict[Span, Cells]:
        """A baseline is what its partitions held when they were seen, and is not read again."""
        if not past or measure.over is not Extent.HISTORY:
            return {}
        judged_from = self.extents.judged_from
        return {
            span: past[span.label].cells
            for span in self.extents.of(Extent.HISTORY)
            if span.end <= judged_from and span.label in past
        }

    def _look_further_back(self, measure: Newest, cells: dict[Span, Cells]) -> None:
        """Where no recent partition has a row, the newest one is older."""
        start = self.due_partitions.recent[0].start
        found = any(measure.read(each).millis is not None for each in cells.values())
        if found or start == ALL.start or self.extents.unflagged:
            return
        if earlier := self.planner.earlier(start):
            cells.clear()
            self.planner.want(measure, (earlier,), start)

    def _count_old_partitions(self, measure: Measure[Any], cells: dict[Span, Cells]) -> None:
        for stretch in [span for span, found in cells.items() if found[0] and not span.label]:
            self.planner.want(measure, self.extents.partitions_in(stretch), END)
