"""The stage that turns a check's evidence into its verdict."""

from typing import NamedTuple

from tablewatch.checks.check import Check
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.results import NOTHING_DUE, Result, Status, Verdict
from tablewatch.checks.table import Table
from tablewatch.monitor.model.errors import SourceError, bug_report
from tablewatch.monitor.runner.binding import sample_of


class Judgement(NamedTuple):
    """A check's verdict, with what it rests on."""

    check: Check
    evidence: Evidence | SourceError
    verdict: Verdict


def judge(check: Check, evidence: Evidence | SourceError) -> Judgement:
    return Judgement(check, evidence, _verdict(check, evidence))


def _verdict(check: Check, evidence: Evidence | SourceError) -> Verdict:
    if isinstance(evidence, SourceError):
        return Verdict(Status.ERROR, str(evidence))
    if check.needs_partitions and not evidence.spans:
        return NOTHING_DUE
    try:
        return check.judge(evidence)
    except Exception as error:  # it must spoil no other check, and repeat no billed query
        return Verdict(Status.ERROR, bug_report(error))


def result_of(table: Table, check: Check, verdict: Verdict) -> Result:
    """The verdict as users see it: at the check's severity, and marked if it is sampled."""
    status, message, details = verdict.status, verdict.message, verdict.details
    if status is Status.FAIL and check.severity == "warn":
        status = Status.WARN
    if (sample := sample_of(table, check)) and status is not Status.ERROR:
        message, details = f"{message} (sampled: {sample})", {**details, "sample": str(sample)}
    return Result(
        table.source,
        table.name,
        check.name,
        check.type,
        status,
        verdict.value,
        verdict.partitions,
        message,
        details,
    )
