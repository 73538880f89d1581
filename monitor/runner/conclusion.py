"""The last stage of a pass: its results, and what it adds to the table's record."""

from collections import Counter
from collections.abc import Sequence

from tablewatch.checks.evidence import Evidence
from tablewatch.checks.observations import Damage
from tablewatch.checks.results import Status
from tablewatch.monitor.model.errors import Unreachable
from tablewatch.monitor.runner.binding import remembered_by
from tablewatch.monitor.runner.cached_results import Basis, CachedResults
from tablewatch.monitor.runner.explanation import Explanation
from tablewatch.monitor.runner.hidden_values import erasures
from tablewatch.monitor.runner.judgement import Judgement, result_of
from tablewatch.monitor.store.records import Record


def conclude(explanation: Explanation, basis: Basis | None) -> CachedResults:
    table_pass, judgements = explanation.table_pass, explanation.judgements()
    table, planner = table_pass.table, table_pass.planner
    cached = CachedResults(table, expiry=planner.layout.expiry)
    cached.timetable = table_pass.timetable
    cached.at = None if table_pass.due_partitions.single else planner.at
    cached.lacks_causes = explanation.lacks_causes
    cached.unsaved = _unsaved(explanation, judgements)
    for position, (check, evidence, verdict) in enumerate(judgements):
        cached.results.append(result_of(table, check, verdict))
        cached.holds_until = min(cached.holds_until, verdict.holds_until)
        if isinstance(evidence, Unreachable):
            cached.outage = evidence
        elif check.clocked and isinstance(evidence, Evidence):
            cached.clocked[position] = evidence
    broken = any(verdict.status is Status.ERROR for _, _, verdict in judgements)
    broken |= bool(table_pass.arrivals and table_pass.arrivals.error)
    if planner.repeatable and not table_pass.others and not broken:
        cached.basis = basis
    return cached


def _unsaved(explanation: Explanation, judgements: Sequence[Judgement]) -> Record:
    """What a pass adds to its table's record."""
    table_pass, damage = explanation.table_pass, _damage(judgements)
    table, stored = table_pass.table, table_pass.record
    unsaved = erasures(table, table_pass.planner.layout.facts.schema, stored)
    for check, evidence, verdict in judgements:
        if isinstance(evidence, Evidence) and verdict.status is not Status.ERROR:
            for measure, bound in remembered_by(table, check):
                past = check.observe(measure, evidence, verdict, damage)
                if past != evidence.past[measure]:
                    unsaved.observations[table_pass.observation_key(check, bound)] = past
                    if check.has_large_history:
                        table_pass.leave_to_observations(bound, past)
    for planner in explanation.planners:
        unsaved.cache |= planner.changed_series(stored.cache)
    if watch := table_pass.arrivals or table_pass.writes:
        unsaved.observations |= watch.unsaved.observations
    return unsaved


def _damage(judgements: Sequence[Judgement]) -> Damage:
    lost: set[str] = set()
    surplus: Counter[str] = Counter()
    for check, _, verdict in judgements:
        if check.reports_losses:
            lost.update(verdict.partitions)
        if verdict.surplus:
            surplus |= Counter(verdict.surplus)
    return Damage(frozenset(lost), surplus)
