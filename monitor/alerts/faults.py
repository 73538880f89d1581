"""From a table's results to its faults."""

from dataclasses import replace
from datetime import datetime

from tablewatch.checks.results import Result, Status
from tablewatch.checks.symptoms import Symptom, symptoms_of
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.incident import Effect, Fault, Faults
from tablewatch.monitor.model.runs import Run

LONGEST_MESSAGE = 700
_OF_WHOLE_TABLES = ("freshness", "metric", "row_count", "schema")
"""Checks whose findings name a column, though what they found can break anything downstream."""
_EFFECTS: dict[str, Effect] = {"lost_rows": "lost", "zero_rows": "fewer", "duplicates": "more"}


def faults_of(run: Run, before: Faults, errors: dict[str, datetime]) -> Faults:
    """`errors` are the checks that have been unable to run for long enough, and since when."""
    source = run.table.source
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
            fault = Fault(
                check, result.status, since, message, labels, seen_at=run.at, source=source
            )
            faults[check] = _with_job(_with_symptoms(fault, result, failed), result)
        elif check in errors and failed:
            faults[check] = replace(failed, error=failed.error or message)
        elif check in errors:
            since = old.since if old else errors[check]
            faults[check] = Fault(check, Status.ERROR, since, message, source=source)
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
    fault = replace(
        fault, type=result.type, symptoms=symptoms, inherited=inherited, confined=confined
    )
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
