"""Composes each kind of alert."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from typing import cast

from tablewatch.checks.results import Status, worst
from tablewatch.checks.table import Table
from tablewatch.checks.wording import count, cut, listing, moment
from tablewatch.monitor.alerts import wording
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import ENDED, Alert, AnnouncedState, Tone
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.timeline import Action

_MOST_OWNERS = 20
ROOM = 10_000
"""Characters for a list of incidents. Slack refuses a message whose blocks are too long in all."""


class Writer:
    """The author of alerts, who knows the tables and where the status page is."""

    def __init__(self, settings: AlertSettings, lineage: Lineage) -> None:
        self._url, self._lineage = (settings.status_url or "").rstrip("/"), lineage

    def link(self, path: str) -> tuple[tuple[str, str], ...]:
        return (("Status page", f"{self._url}/{path}"),) if self._url else ()

    def incident(self, incident: Incident) -> Alert:
        """The first message, as it should read now."""
        tables = self._lineage.tables_of(incident)
        own = None if incident.of_source else tables.get(incident.subject)
        lines = wording.findings(incident)
        if not incident.active or incident.subject_passes:
            lines = [*wording.ending(incident), *(f"Was: {line}" for line in lines)]
        elif incident.of_source:
            lines.append(f"The source is out of reach. It holds {count(len(tables), 'table')}.")
        if incident.affected:
            lines += wording.affected(incident, self._lineage.below(incident.subject))
        if exposures := list(dict.fromkeys(e for t in tables.values() for e in t.exposures)):
            lines.append(f"Exposures downstream: {listing([cut(e, 80) for e in exposures], 8)}")

        top = _top_tier(tables.values())
        tiers = f"{own.tier or 'none'}, affects tier {top}" if own and top != own.tier else top
        taken = incident.acknowledgement
        facts = {
            "Source" if incident.of_source else "Table": incident.subject,
            "Partitions": listing(incident.partitions, 8),
            "Since": moment(incident.since),
            "Tier": tiers,
            "Acknowledged by": taken and f"{taken.author}, {moment(taken.at)}",
        }
        page = self.link(f"incidents/{incident.merged_into or incident.id}")
        job_runs = {("Job run", f.job_link) for f in incident.findings.values() if f.job_link}
        return Alert(
            incident.tone,
            wording.headline(incident),
            tuple(lines),
            tuple((name, str(value)) for name, value in facts.items() if value),
            self._owners([incident]),
            (*_runbook(own), *job_runs, *page),
            incident.look_at,
            incident=incident.id,
            labels=self._labels(incident, tables.values()),
            acknowledged_by=taken.author if taken else None,
        )

    def action(self, action: Action, incidents: Sequence[Incident]) -> Alert:
        """A quiet reply, on what was done about some of a thread's incidents."""
        subjects = listing([each.subject for each in incidents], first=True)
        title, lines = f"{action.headline}: {subjects}", (action.text,) if action.text else ()
        if len(incidents) > 1:
            return Alert("note", title, lines, action=action)
        whole = self.incident(incidents[0])
        return Alert(
            "note",
            title,
            lines,
            links=whole.links if action.kind == "worsened" else (),  # it may page someone anew
            incident=whole.incident,
            labels=whole.labels,
            acknowledged_by=whole.acknowledged_by,
            action=action,
        )

    def closing(self, incident: Incident) -> Alert:
        return replace(self.incident(incident), facts=(), owners=())

    def update(self, incident: Incident, news: Sequence[str], loud: bool) -> Alert:
        """Only a loud one mentions the owners again."""
        alert = self.incident(incident)
        alert = replace(alert, lines=(*news, *alert.lines), loud=loud)
        return alert if loud else replace(alert, facts=(), owners=(), links=())

    def group(self, states: Sequence[AnnouncedState], still_open: Sequence[Incident]) -> Alert:
        """The first message of a thread that holds many incidents."""
        ordered = sorted(states, key=lambda each: each.closed)
        title = f"{count(len(states), 'incident')} at once"
        if any(each.closed for each in states):
            title += f", {len(still_open):,} still open"
        alert = self.list_of(title if still_open else _ended_title(states), ordered, still_open)
        authors = [taken.author for each in still_open if (taken := each.acknowledgement)]
        if not authors:
            return alert
        names = listing(sorted(set(authors)), first=True)
        if len(authors) < len(still_open):
            return replace(alert, facts=(("Acknowledged by", f"{names}, in part"),))
        return replace(alert, facts=(("Acknowledged by", names),), acknowledged_by=names)

    def updates(self, states: Sequence[AnnouncedState]) -> Alert:
        """One reply about several of a group's incidents."""
        if all(each.closed for each in states):
            return self.list_of(_ended_title(states), states)
        return self.list_of(f"News of {count(len(states), 'incident')}", states)

    def list_of(
        self, title: str, states: Sequence[AnnouncedState], mention: Sequence[Incident] = ()
    ) -> Alert:
        """A list with a line for each incident. It mentions the owners of those in `mention`."""
        lines = [f"{each.subject}: {each.summary}" for each in states]
        if sum(map(len, lines)) + len(lines) > ROOM:
            lines = [f"{s.subject} ({s.tone})" if s.closed else s.subject for s in states]
        ends = accumulate(len(line) + 1 for line in lines)
        shown = [line for line, end in zip(lines, ends, strict=True) if end <= ROOM]
        if more := len(lines) - len(shown):
            shown.append(f"and {more:,} more, on the status page")
        owners = self._owners(mention)
        return Alert(_tone(states), title, tuple(shown), owners=owners, links=self.link(""))

    def test(self, table: Table, severity: Status, now: datetime) -> Alert:
        incident = Incident(0, table.unique_name, now, severity=severity)
        return Alert(
            "note",
            f"Test alert for {table.unique_name}",
            ("Nothing is wrong. This table's alerts will arrive here.",),
            owners=self._owners([incident]),
            links=(*_runbook(table), *self.link("")),
            labels=self._labels(incident, [table]),
        )

    def _owners(self, incidents: Iterable[Incident]) -> tuple[str, ...]:
        """Those who can fix the cause. Nobody owns a source."""
        tables = (self._lineage.table(each.subject) for each in incidents if not each.of_source)
        owners = dict.fromkeys(owner for table in tables if table for owner in table.owners)
        return tuple(owners)[:_MOST_OWNERS]

    def _labels(self, incident: Incident, tables: Collection[Table]) -> tuple[tuple[str, str], ...]:
        own = None if incident.of_source else self._lineage.table(incident.subject)
        labels = {
            "severity": incident.severity.value,
            "table": None if incident.of_source else incident.subject,
            "source": own.source if own else incident.subject,
            "tier": _top_tier(tables),
            "owners": ",".join(self._owners([incident])),
            "tags": own and ",".join(own.tags),
            "no_triage": all(table.no_triage for table in tables) and "true",
        }
        return tuple((name, str(value)) for name, value in labels.items() if value)


def _runbook(table: Table | None) -> tuple[tuple[str, str], ...]:
    return (("Runbook", table.runbook),) if table and table.runbook else ()


def _top_tier(tables: Iterable[Table]) -> int | None:
    return min((table.tier for table in tables if table.tier), default=None)


def _ended_title(states: Sequence[AnnouncedState]) -> str:
    fixed = all(each.tone == "recovered" for each in states)
    return f"{'Recovered' if fixed else 'Closed'}: {count(len(states), 'incident')}"


def _tone(states: Sequence[AnnouncedState]) -> Tone:
    tones = {each.tone for each in states}
    if still_open := tones.difference(ENDED):
        return cast(Tone, worst(map(Status, still_open)).value)
    return "closed" if "closed" in tones else "recovered"
