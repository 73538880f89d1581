"""Keeps track of a warehouse's use: whether it is awake, its visits, and the time to be paid."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from tablewatch.monitor.engines.billing import Billing, WakeUps
from tablewatch.monitor.engines.warehouse.meter import Meter
from tablewatch.monitor.engines.warehouse.state import WarehouseState
from tablewatch.monitor.engines.warehouse.visits import Visits
from tablewatch.monitor.model.budget import Budget
from tablewatch.monitor.model.errors import Asleep


class WarehouseBilling(Billing):
    """The bill of a source that charges for the time that its warehouse is awake."""

    def __init__(
        self, read_state: Callable[[], WarehouseState], meter: Meter, visits: Visits
    ) -> None:
        self._read_state, self._meter, self.visits = read_state, meter, visits
        self._last_state: tuple[datetime, WarehouseState] | None = None
        self._last_use: tuple[datetime, WarehouseState] | None = None
        self._lock = threading.Lock()

    def state(self, at: datetime) -> WarehouseState:
        """As the pass at `at` first found it, and so before that pass woke it."""
        with self._lock:
            if not self._last_state or self._last_state[0] != at:
                self._last_state = at, self._read_state()
            return self._last_state[1]

    def admit(self, at: datetime) -> None:
        """Raises `Asleep` unless the daemon's turn at `at` may use the warehouse."""
        if not self.visits.admit(at, self.state(at)):
            raise Asleep()

    @contextmanager
    def awake(self, at: datetime) -> Iterator[None]:
        """Surrounds all that needs the warehouse."""
        state = self.state(at)
        self._last_use = at, state
        with self._meter.running(state), self.visits.using(at, state):
            yield

    def budget(self) -> Budget:
        return self._meter.spending.budget()

    def wake_ups(self) -> WakeUps:
        state = self._read_state()
        return WakeUps(state.wake_up_seconds, self.visits.pause(state))

    def began_visit(self, at: datetime) -> bool:
        return at == self.visits.begun

    def rest_after(self, at: datetime) -> timedelta:
        last = self._last_use
        return last[1].least_rest if last and last[0] == at else timedelta(0)
