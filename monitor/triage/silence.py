"""Silencing tables or single checks, and ending a silence early."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial

from tablewatch.checks.table import Table
from tablewatch.checks.wording import duration, suggestion
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.selection import in_full, select
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.silences import Silence
from tablewatch.monitor.triage import incidents
from tablewatch.monitor.triage.responder import Responder, checked_text

LENGTHS = ("1h", "4h", "12h", "1d", "3d", "7d")
"""What a form offers."""
_SAME_END = timedelta(seconds=30)


def silence(
    by: Responder,
    tables: Mapping[str, Table],
    glob: str,
    length: timedelta,
    reason: str,
    check: str | None = None,
) -> Silence:
    """`tables` are all that are watched. To ask twice in a row makes one silence."""
    reason = checked_text(reason, "reason")
    if not length:
        raise UserError("a silence must last longer than 0s")
    glob = in_full(tables, glob)
    checks = {each.name for table in select(tables, [glob]) for each in table.checks}
    if check is not None and check not in checks:
        raise UserError(f'{glob} has no check "{check}"{suggestion(check, checks)}')
    ends_at = by.now + length
    for old in silences.active(by.store, by.now):
        alike = (old.glob, old.check, old.reason, old.author) == (glob, check, reason, by.author)
        if alike and abs(old.ends_at - ends_at) < _SAME_END:
            return old
    new = silences.add(by.store, glob, reason, ends_at, check, by.author, by.now)
    action = by.action("silenced", f"{new.scope}, for {duration(length)}: {reason}")
    incidents.record_where(by, action, partial(bears_on, new, tables))
    return new


def silence_incident(
    by: Responder,
    tables: Mapping[str, Table],
    id: int,
    length: timedelta,
    reason: str,
    check: str | None = None,
) -> Silence:
    """Silences the cause, and with it the effects."""
    glob = incidents.cause_glob(incidents.find_open(by.store, id))
    return silence(by, tables, glob, length, reason, check)


def end_silences(by: Responder, tables: Mapping[str, Table], id_or_glob: str) -> list[Silence]:
    active = silences.active(by.store, by.now)
    ended = [each for each in active if id_or_glob in (str(each.id), each.glob)]
    if not ended:
        raise UserError(f'no silence "{id_or_glob}" is in force: see "tablewatch silence --list"')
    silences.remove(by.store, [each.id for each in ended])
    for each in ended:
        action = by.action("unsilenced", each.scope)
        incidents.record_where(by, action, partial(bears_on, each, tables))
    return ended


def muted_ids(
    store: Store, tables: Mapping[str, Table], found: Iterable[Incident], now: datetime
) -> set[int]:
    """The incidents all of whose alerts the silences hold back."""
    audience = Audience(AlertSettings(), Lineage(tables))
    audience.load_silences(store, now)
    return {incident.id for incident in found if audience.muted(incident)}


def bears_on(silence: Silence, tables: Mapping[str, Table], incident: Incident) -> bool:
    """Whether it mutes any of the incident's faults."""
    return any(
        name in tables and silence.covers(tables[name]) and silence.check in (None, *faults)
        for name, faults in incident.known_faults.items()
    )
