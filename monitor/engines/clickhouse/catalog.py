"""What ClickHouse's system tables say of a table."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from tablewatch.checks.evidence import Refresh
from tablewatch.monitor.engines.bounds import Bounds
from tablewatch.monitor.engines.server.catalog import TablePath
from tablewatch.monitor.engines.server.refreshes import UNKNOWN_INTERVAL

_NAME = r"(`(?:[^`\\]|\\.)*`|'(?:[^'\\]|\\.)*'|\w+)"
_MERGING = "Replacing|Collapsing|Summing|Aggregating|Coalescing|Graphite"
_HOURS = {"HOUR": 1, "DAY": 24, "WEEK": 7 * 24, "MONTH": 31 * 24, "YEAR": 366 * 24}
_SECONDS = {"SECOND": 1, "MINUTE": 60} | {unit: hours * 3_600 for unit, hours in _HOURS.items()}


class Definition(NamedTuple):
    """A row of `system.tables`."""

    uuid: str
    engine: str
    ddl: str
    partition_key: str
    sorting_key: str

    @property
    def needs_final(self) -> bool:
        """Whether its rows are replaced or added up only when their parts are merged."""
        return bool(re.search(_MERGING, self.engine))

    def storage(self, path: TablePath) -> TablePath | None:
        """The table that holds the rows of a materialized view, or of a shard."""
        if self.engine == "Distributed":
            named = re.search(rf"ENGINE = Distributed\({_NAME}, {_NAME}, {_NAME}", self.ddl)
            return named and TablePath(_unquoted(named[2]), _unquoted(named[3]))
        if self.engine != "MaterializedView":
            return None
        if named := re.match(rf"[^(]*? TO {_NAME}\.{_NAME}", self.ddl):
            return TablePath(_unquoted(named[1]), _unquoted(named[2]))
        is_atomic = self.uuid.strip("0-")
        inner = f".inner_id.{self.uuid}" if is_atomic else f".inner.{path.name}"
        return TablePath(path.schema, inner)

    @property
    def refresh_interval(self) -> timedelta | None:
        """None unless it is a refreshable view."""
        if not (stated := re.match(r"[^(]*? REFRESH (?:EVERY|AFTER)?((?: \d+ \w+)*)", self.ddl)):
            return None
        steps = re.findall(r"(\d+) (\w+?)S?\b", stated[1])
        seconds = sum(int(number) * _SECONDS.get(unit, 0) for number, unit in steps)
        return timedelta(seconds=seconds) or UNKNOWN_INTERVAL


class Partition(NamedTuple):
    """The active parts of one partition, and the patches that apply to them."""

    id: str
    parts: str
    """A hash of their names and contents. Names alone recur with other rows."""
    rows: int
    """Deleted and replaced ones included."""
    first_day: date
    last_day: date
    first_second: int
    last_second: int

    def bounds(self) -> Bounds | None:
        """Of the one date or time in the partition key. What a part does not know is zero."""
        if self.last_day > date(1970, 1, 1):
            return Bounds(self.first_day, self.last_day, tight=False)
        if not 0 < self.first_second <= self.last_second:
            return None
        first = datetime.fromtimestamp(self.first_second, UTC)
        return Bounds(first, datetime.fromtimestamp(self.last_second + 0.999, UTC), tight=False)


class LastRefresh(NamedTuple):
    """A row of `system.view_refreshes`."""

    status: str
    succeeded: int | None
    tried: int | None
    exception: str

    def state(self, interval: timedelta, at: datetime) -> Refresh:
        """The view is behind once a refresh has failed or is overdue."""
        watermark = datetime.fromtimestamp(self.succeeded, UTC) if self.succeeded else None
        since = watermark or datetime.fromtimestamp(self.tried or at.timestamp(), UTC)
        names = re.findall(r"\(([A-Z_]+)\)", self.exception)  # its text may quote a row
        error = (names[-1] if names else "see system.view_refreshes") if self.exception else None
        is_behind = error or not watermark or at > since + interval
        enabled = self.status != "Disabled"
        return Refresh(enabled, watermark, since if is_behind else None, interval, error)


def _unquoted(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "`'" else name
