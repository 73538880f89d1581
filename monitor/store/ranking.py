"""The open incidents' order of urgency, as the leader last worked it out.

It takes every incident's tables and their tiers, which a standby lacks and a page has no time for.
"""

from tablewatch.monitor.store import notes
from tablewatch.monitor.store.database import Store

_KEY = "ranking"
Ranking = list[tuple[int, list[str]]]
"""Each incident's id and the tables that it affects, the most urgent first."""


def load(store: Store) -> Ranking:
    with store.read() as connection:
        note = notes.read(connection, _KEY)
    return [(id, affected) for id, affected in note or ()]


def save(store: Store, ranking: Ranking) -> None:
    with store.write() as connection:
        notes.write(connection, _KEY, ranking)
