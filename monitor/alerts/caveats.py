"""Says why a fault went away, where that was not because it was fixed."""

from collections.abc import Iterator, Mapping, Sequence

from tablewatch.checks.measures import Extent, Rows
from tablewatch.checks.results import Result, Status
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.incident import AGED_OUT, Fault, Faults
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store.accepted import Acceptance


def caveats(
    run: Run, before: Faults, after: Faults, acceptances: Sequence[Acceptance]
) -> Iterator[str]:
    """A sentence for each fault, or partition at fault, that went away without being fixed."""
    results = {result.check: result for result in run.results}
    gaps = {each.partition_label: each for each in acceptances}
    resets = {each.check: each for each in sorted(acceptances, key=lambda a: a.accepted_at)}
    for check, fault in before.items():
        if (result := results.get(check)) is None:
            yield unwatched(check)
            continue
        if check in after and after[check].partitions == fault.partitions:
            continue
        reasons = list(_of_partitions(run, fault, result, gaps))
        yield from reasons
        if check in after or reasons or fault.status is Status.ERROR:
            continue
        if (reset := resets.get(check)) and reset.accepted_at >= fault.since:
            yield f"What {check} found was accepted: {cut(reset.reason, 200)}"
        elif result.status is Status.SKIPPED:
            yield f"{check} is now skipped: {cut(result.message, 200)}"
        elif not fault.partitions and _aged_out(run, fault):
            yield AGED_OUT


def unwatched(name: str) -> str:
    """For a table or a check."""
    return f"{name} is no longer watched."


def _of_partitions(
    run: Run, fault: Fault, result: Result, gaps: Mapping[str, Acceptance]
) -> Iterator[str]:
    """For the partitions that `fault` had and `result` has not."""
    check = next(each for each in run.table.checks if each.name == fault.check)
    due, expired = [span.label for span in run.due_partitions.spans], run.due_partitions.expired
    oldest = result.details.get("oldest")  # of a check that looks beyond the lookback
    for label in sorted(set(fault.partitions).difference(result.partitions)):
        if gap := gaps.get(label):
            yield f"{label} was accepted as a known gap: {cut(gap.reason, 200)}"
        elif check.newest_only or (oldest and label >= oldest):
            continue
        elif oldest or (expired and label <= run.table.calendar.span(expired).label):
            yield f"{label} expired while still at fault."
        elif not due or label < due[0]:
            yield f"{label} left the lookback while still at fault."
        elif label < due[-1] and label not in due:
            yield f"{label} is no longer expected."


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
