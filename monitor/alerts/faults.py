"""From a table's results to its faults, and why a fault ended."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.checks.measures import Extent, Rows
from tablewatch.checks.results import Result, Status
from tablewatch.checks.symptoms import Symptom, symptoms_of
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.incident import AGED_OUT, Effect, Fault, Faults
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store.accepted import Acceptance

LONGEST_MESSAGE = 700
SOURCE = ""
"""Stands for a check's name where the whole source was out of reach."""
_PATIENCE = timedelta(hours=1)
_OF_WHOLE_TABLES = ("freshness", "metric", "row_count", "schema")
"""Checks whose findings name a column, though what they found can break anything downstream."""
_EFFECTS: dict[str, Effect] = {"lost_rows": "lost", "zero_rows": "fewer", "duplicates": "more"}

Tries = dict[str, tuple[int, datetime]]
"""By check: how many runs in a row ended in an error, and when the first did."""


def count_tries(run: Run, before: Tries) -> Tries:
    checks = [result.check for result in run.results if result.status is Status.ERROR]
    tries = {}
    for check in [SOURCE] if run.unreachable else checks:
        number, since = before.get(check, (0, run.at))
        tries[check] = number + 1, since
    return tries


def lasting(tries: Tries, needed: int, at: datetime) -> dict[str, datetime]:
    """The errors to report, and since when. A daily check does not get days' worth of tries."""
    return {
        check: since
        for check, (number, since) in tries.items()
        if number >= needed or at - since >= _PATIENCE
    }


def faults_of(run: Run, before: Faults, errors: dict[str, datetime]) -> Faults:
    # A live table's window slides on at every run, and is no new partition.
    labelled = run.table.partition and not run.table.calendar.window
    faults = {}
    for result in run.results:
        if result.status.well:
            continue
        check, old = result.check, before.get(result.check)
        message = cut(result.message, LONGEST_MESSAGE)
        failed = old if old and old.status is not Status.ERROR else None
        if result.status is not Status.ERROR:
            since = failed.since if failed else run.at
            labels = result.partitions if labelled else ()
            fault = Fault(check, result.status, since, message, labels, seen_at=run.at)
            faults[check] = _with_job(_with_symptoms(fault, result, failed), result)
        elif check in errors and failed:
            faults[check] = replace(failed, error=failed.error or message)
        elif check in errors:
            faults[check] = Fault(check, Status.ERROR, old.since if old else errors[check], message)
        elif old:  # an error says nothing about the data
            faults[check] = old
    return faults


def _with_job(fault: Fault, result: Result) -> Fault:
    if not (job := result.details.get("job")):
        return fault
    state = f"{cut(job['name'], 150)} ({job['state']})"
    return replace(fault, job=state, job_run=job["run"], job_link=job["link"])


def _with_symptoms(fault: Fault, result: Result, old: Fault | None) -> Fault:
    # A follow-up that was not repeated takes back nothing that the last one found.
    symptoms = symptoms_of(result) or (old and old.symptoms) or ()
    inherited: tuple[Symptom, ...] = ()
    if old:
        inherited = tuple(s for s in symptoms if old.symptoms is None or s in old.inherited)
    confined = bool(symptoms) and result.type not in _OF_WHOLE_TABLES
    fault = replace(fault, symptoms=symptoms, inherited=inherited, confined=confined)
    if old and old.effect:  # newer partitions may be sound, or not yet due
        return replace(fault, effect=old.effect, expected=old.expected)
    effect = _effect(result)
    if effect == "late":
        expected = result.details.get("usual", result.details["due"])
        fault = replace(fault, expected=datetime.fromisoformat(expected))
    return replace(fault, effect=effect)


def _effect(result: Result) -> Effect | None:
    if result.type == "freshness":
        return "late" if "due" in result.details else None
    if result.type == "row_count" and result.value is not None:
        low, high = result.details.get("low"), result.details.get("high")
        if high is not None and result.value > high:
            return "more"
        return "fewer" if low is not None and result.value < low else None
    return _EFFECTS.get(result.type)


def caveats(
    run: Run, before: Faults, after: Faults, acceptances: Sequence[Acceptance]
) -> Iterator[str]:
    """A sentence for each fault, or partition at fault, that went away without being fixed."""
    results = {result.check: result for result in run.results}
    newest_only = {check.name for check in run.table.checks if check.newest_only}
    gaps = {each.partition_label: each for each in acceptances}
    resets = {each.check: each for each in sorted(acceptances, key=lambda a: a.accepted_at)}
    due, expired = [span.label for span in run.due_partitions.spans], run.due_partitions.expired
    for check, fault in before.items():
        if (result := results.get(check)) is None:
            yield removed(check)
            continue
        reasons = []
        oldest = result.details.get("oldest")  # of a check that looks beyond the lookback
        for label in sorted(set(fault.partitions).difference(result.partitions)):
            if check in after and after[check].partitions == fault.partitions:
                break  # kept through an error
            if gap := gaps.get(label):
                reasons.append(f"{label} was accepted as a known gap: {cut(gap.reason, 200)}")
            elif check in newest_only or (oldest and label >= oldest):
                continue
            elif oldest or (expired and label <= run.table.calendar.span(expired).label):
                reasons.append(f"{label} expired while still at fault.")
            elif not due or label < due[0]:
                reasons.append(f"{label} left the lookback while still at fault.")
            elif label < due[-1] and label not in due:
                reasons.append(f"{label} is no longer expected.")
        yield from reasons
        if check in after or reasons or fault.status is Status.ERROR:
            continue
        if (reset := resets.get(check)) and reset.accepted_at >= fault.since:
            yield f"What {check} found was accepted: {cut(reset.reason, 200)}"
        elif result.status is Status.SKIPPED:
            yield f"{check} is now skipped: {cut(result.message, 200)}"
        elif not fault.partitions and _aged_out(run, fault):
            yield AGED_OUT


def _aged_out(run: Run, fault: Fault) -> bool:
    """Whether rows that the check read when it last failed have since dropped out of its sight."""
    calendar, now = run.table.calendar, run.due_partitions
    then = run.due_as_of(fault.seen_at or fault.since)
    check = next(each for each in run.table.checks if each.name == fault.check)
    # A count or an age says how the table is doing now. Other measures find rows that are wrong.
    extents = {each.over for each in check.measures(calendar) if not isinstance(each, Rows)}
    if check.newest_only or not extents:
        return False
    if extents & {Extent.DUE, Extent.WINDOW}:
        return then.spans[:1] != now.spans[:1]
    return Extent.TABLE in extents and then.expired != now.expired


def removed(name: str) -> str:
    return f"{name} is no longer watched."
