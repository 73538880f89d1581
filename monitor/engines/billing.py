"""What a source's use costs, as far as the runner, the daemon and `plan` need to know."""

from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.monitor.model.budget import Budget


class WakeUps(NamedTuple):
    """What it costs to wake a warehouse, and how often the daemon may."""

    seconds: int
    """Billed for each, besides its queries."""
    pause: timedelta


class Billing:
    """The bill of a source that sends none. One that bills for bytes or time has a subclass."""

    def budget(self) -> Budget | None:
        return None

    def estimate(self, sql: str) -> int | None:
        """The bytes that a statement would be billed for."""
        return None

    def wake_ups(self) -> WakeUps | None:
        """None if the source has no warehouse that sleeps."""
        return None

    def began_visit(self, at: datetime) -> bool:
        """Whether the pass at `at` began a spell of the warehouse's use, which others may share."""
        return False

    def rest_after(self, at: datetime) -> timedelta:
        """How long the warehouse needs to fall asleep again, if the pass at `at` used it."""
        return timedelta(0)
