"""Tables, or single checks, whose alerts are muted for a time."""

import re
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, select

from tablewatch.checks.table import Table
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.schema import silences


class Silence(NamedTuple):
    """A time during which the alerts of the tables that match a glob are muted."""

    id: int
    glob: str
    reason: str
    ends_at: datetime
    check: str | None = None
    """The one check that is muted, if it is not all of them."""
    author: str | None = None
    began_at: datetime | None = None

    def covers(self, table: Table) -> bool:
        """Whether it mutes the table, or one of its checks."""
        return self.glob == table.unique_name or table.matches(self.glob)

    @property
    def word(self) -> str:
        """The glob's last plain piece, which is in the full name of every table that it covers."""
        return ["", *re.findall(r"[^*?:.]+", self.glob.casefold())][-1]

    @property
    def scope(self) -> str:
        return f"{self.check} of {self.glob}" if self.check else self.glob


def active(store: Store, now: datetime) -> list[Silence]:
    query = select(silences).where(silences.c.ends_at > now).order_by(silences.c.id)
    with store.read() as connection:
        return [Silence(*row) for row in connection.execute(query)]


def add(
    store: Store,
    glob: str,
    reason: str,
    ends_at: datetime,
    check: str | None = None,
    author: str | None = None,
    began_at: datetime | None = None,
) -> Silence:
    insert = silences.insert().values(
        glob=glob,
        reason=reason,
        ends_at=ends_at,
        check_name=check,
        author=author,
        began_at=began_at,
    )
    with store.write() as connection:
        return Silence._make(connection.execute(insert.returning(silences)).one())


def remove(store: Store, ids: list[int]) -> None:
    with store.write() as connection:
        connection.execute(delete(silences).where(silences.c.id.in_(ids)))


def prune(store: Store, now: datetime) -> None:
    with store.write() as connection:
        connection.execute(delete(silences).where(silences.c.ends_at <= now))
