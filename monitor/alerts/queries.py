"""Keeps a query on each open incident, so that the page has one even if no alert went out."""

from collections import deque
from collections.abc import Sequence
from threading import Lock

from tablewatch.monitor.alerts.courier import Query
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import LookAt

# Each query costs a metadata call, so a flood of incidents must not become a flood of calls.
_MOST_INCIDENTS, _MOST_AT_ONCE = 200, 5


class QueryKeeper:
    """The writer of incidents' queries. It writes one again only when the fault changes."""

    def __init__(self, ledger: Ledger, lock: Lock, query: Query) -> None:
        self._ledger, self._lock, self._query = ledger, lock, query
        self._waiting: deque[tuple[Incident, LookAt]] = deque()
        self._written: dict[int, LookAt] = {}

    def follow(self, incidents: Sequence[Incident]) -> None:
        """Called under the lock, with the open incidents, the most urgent first."""
        self._written = {id: old for id, old in self._written.items() if id in self._ledger.open}
        self._waiting = deque(
            (incident, fault)
            for incident in incidents[:_MOST_INCIDENTS]
            if (fault := incident.look_at) and fault != self._written.get(incident.id)
        )

    def write_some(self) -> None:
        """It may wait for a source, though never while it holds the lock."""
        for _ in range(_MOST_AT_ONCE):
            with self._lock:
                if not self._waiting:
                    return
                incident, fault = self._waiting.popleft()
                self._written[incident.id] = fault
            if (query := self._query(fault)) and query != incident.query:
                with self._lock:
                    incident.query = query
                    self._ledger.keep(incident)
