"""What a thread has not yet been told about an incident.

A *point* is one thing that a thread knows, as text: "partition 2026-06-30", "failing row_count".
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

from tablewatch.checks.periods import Span, parse_label
from tablewatch.checks.results import Status, worst
from tablewatch.checks.symptoms import Symptom
from tablewatch.checks.table import Table
from tablewatch.checks.wording import count, cut, listing
from tablewatch.monitor.alerts import wording
from tablewatch.monitor.alerts.incident import Fault, Incident
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import AnnouncedState

_WAITING = "waiting"
KNOCK_ON = timedelta(hours=1)
"""What fails this soon after an incident opens is taken to follow from it."""
_MOST_DOWNSTREAM = 5


class News(NamedTuple):
    """A sentence for a reply. A loud one also shows in the channel."""

    sentence: str
    loud: bool = False


def state_of(incident: Incident, routed: Collection[str] = ()) -> AnnouncedState:
    """What a thread knows once it is up to date. `routed` are the tables that it is to hear of."""
    below = {
        point
        for table, fault in _faults_below(incident, routed)
        for point in _points_below(table, fault, fault.partitions)
    }
    shown = [(f.check, f.status, f.partitions, f.error) for f in incident.findings.values()]
    symptoms = {point for fault in incident.findings.values() for point in _symptoms(fault)}
    job_runs = {f"{f.job} {f.job_run}" for f in incident.findings.values() if f.job}
    told = sorted(below | symptoms | job_runs)
    state = incident.subject, incident.tone, sorted(incident.faults), shown, told
    return AnnouncedState(
        incident.subject,
        incident.tone,
        wording.summary(incident),
        blake2b(repr(state).encode(), digest_size=8).hexdigest(),
        _points(incident) | below,
    )


def remember(before: AnnouncedState, after: AnnouncedState, now: datetime, since: datetime) -> None:
    """Notes in `after` what has ended, and makes both forget what ended before `since`."""
    before.lapsed = {point: ended for point, ended in before.lapsed.items() if ended > since}
    if before.subject == after.subject:
        known = before.lapsed | dict.fromkeys(before.points, now)
        after.lapsed = {point: at for point, at in known.items() if point not in after.points}


def renamed(said: AnnouncedState, names: Mapping[str, str]) -> AnnouncedState:
    """As if the thread had always used these new names, which are given by the old."""

    def point(old: str) -> str:
        kind, _, rest = old.partition(" ")
        if kind == "downstream":
            # A name may hold spaces.
            for end in re.finditer(" ", rest):
                if new := names.get(rest[: end.start()]):
                    return f"{kind} {new}{rest[end.start() :]}"
        return old

    return replace(
        said,
        subject=names.get(said.subject, said.subject),
        points=set(map(point, said.points)),
        lapsed={point(old): at for old, at in said.lapsed.items()},
    )


def own_news(incident: Incident, said: AnnouncedState, now: datetime) -> list[News]:
    """About an open incident. A change that is not news only edits the first message."""
    if said.subject != incident.subject:
        return [News(f"Cause found: {incident.subject} is upstream of {said.subject}.", True)]
    found = []
    if said.closed:
        found.append(News("It is back. This time it stays open until it has settled.", True))
    elif said.silenced:
        found.append(News("The silence has ended, and this is still open.", True))
    known = said.points.union(said.lapsed)
    severity = worst(status for status in Status if f"severity {status}" in known)
    if incident.severity.rank < severity.rank:
        rise = f"Severity rose from {severity} to {incident.severity}."
        found.append(News(rise, incident.severity is Status.FAIL))
    new = sorted(_points(incident) - known)
    late = now - incident.opened_at >= KNOCK_ON
    for kind, start in (
        ("partition", "Newly at fault"),
        ("failing", "Also failing"),
        ("error", "Could not check"),
        ("job", "The job that writes it"),
    ):
        if items := [p.removeprefix(f"{kind} ") for p in new if p.startswith(f"{kind} ")]:
            found.append(News(f"{start}: {listing(items)}.", loud=late and kind == "failing"))
    for check, fault in incident.own_faults.items():
        added = [str(each) for point, each in _symptoms(fault).items() if point not in known]
        if added and f"failing {check}" in known:
            sentence = f"New in {check}: {cut(listing(added, first=True), 200)}."
            found.append(News(sentence, loud=late))
    if spread := list(_spread(incident, known)):
        found.append(News(f"Also at fault: {listing(spread)}."))
    if _WAITING in new:
        found.append(News("A table that does not reload in time gets its own incident."))
    return found


def news_below(
    incident: Incident,
    said: AnnouncedState,
    routed: Collection[str],
    lineage: Lineage,
    now: datetime,
) -> list[News]:
    """What has gone wrong downstream so much later that it may be another problem."""
    if now - incident.opened_at < KNOCK_ON:
        return []
    known = said.points.union(said.lapsed)
    causes = _spans(lineage.table(incident.subject), incident.partitions)
    found = []
    for table, fault in _faults_below(incident, routed):
        unexplained = (
            span.label
            for span in _spans(lineage.table(table), fault.partitions)
            if not any(span.start < cause.end and cause.start < span.end for cause in causes)
        )
        first = not _points_below(table, fault, ()) <= known
        if first or not _points_below(table, fault, unexplained) <= known:
            line = f"New downstream, in {table}: {fault.check}: {cut(fault.message, 200)}"
            found.append(News(line, loud=first))
    found.sort(key=lambda each: not each.loud)
    if (more := len(found) - _MOST_DOWNSTREAM) > 0:
        found[_MOST_DOWNSTREAM:] = [News(f"and {count(more, 'more check')} downstream")]
    return found


def _spread(incident: Incident, known: set[str]) -> Iterator[str]:
    """Where a failing check has reached a partition that only another had found at fault."""
    for check, fault in incident.own_faults.items():
        new = [label for label in fault.partitions if f"found {check} {label}" not in known]
        new = [label for label in new if f"partition {label}" in known]
        if new and any(point.startswith(f"found {check} ") for point in known):
            yield f"{check} in {listing(new)}"


def _spans(table: Table | None, labels: Iterable[str]) -> list[Span]:
    """Labels alone do not compare: tables differ in their periods and zones."""
    spans = []
    if table and table.partition:
        for label in labels:
            with suppress(ValueError):  # it names no time
                spans.append(table.calendar.span(parse_label(label)[0]))
    return spans


def _faults_below(incident: Incident, routed: Collection[str]) -> list[tuple[str, Fault]]:
    tables = [table for table in incident.affected if table in routed]
    return [(table, fault) for table in tables for fault in incident.faults[table].values()]


def _points_below(table: str, fault: Fault, labels: Iterable[str]) -> set[str]:
    point = f"downstream {table} {fault.check} {fault.status}"
    return {point, *(f"{point} {each}" for each in (*labels, *_symptoms(fault)))}


def _symptoms(fault: Fault) -> dict[str, Symptom]:
    """By their points."""
    return {
        f"symptom {fault.check} {(each.column, each.metric, each.segment)}": each
        for each in fault.own_symptoms
    }


def _points(incident: Incident) -> set[str]:
    points = {f"severity {incident.severity}"}
    if incident.subject_passes:
        return points | {_WAITING} if incident.reloading else points
    points |= {f"partition {label}" for label in incident.partitions}
    for fault in incident.findings.values():
        points |= {f"found {fault.check} {label}" for label in fault.partitions}
        points |= _symptoms(fault).keys()
        if fault.job:
            points.add(f"job {fault.job}")
        if fault.status is not Status.ERROR:
            points.add(f"failing {fault.check}")
        if fault.error or fault.status is Status.ERROR:
            points.add(f"error {fault.check}")
    return points
