"""A throwaway store, for a run that learns from the real one and must leave it as it was."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, func, literal, select

from tablewatch.checks.table import TableId
from tablewatch.monitor.store.database import Store, upsert
from tablewatch.monitor.store.schema import acceptances, counters, memories, notes, observations

_ROWS_AT_ONCE = 500


@contextmanager
def copy_of(store: Store) -> Iterator[Store]:
    """Only what is spent goes back to the real store, where the caps count it."""
    with (
        TemporaryDirectory(prefix="tablewatch-") as folder,
        closing(Store(str(Path(folder, "scratch.db")))) as copy,
    ):
        with store.read() as source, copy.write() as target:
            for table in (acceptances, counters, memories, notes, observations):
                for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                    target.execute(table.insert(), list(map(dict, rows)))
        before = _totals(copy)
        try:
            yield copy
        finally:
            spent = [
                {"source": source_name, "key": key, "total": more}
                for (source_name, key), total in _totals(copy).items()
                if (more := total - before.get((source_name, key), 0))
            ]
            if spent:
                with store.write() as connection:
                    upsert(connection, counters, spent, adding=True)


def observed(store: Store) -> set[TableId]:
    """The tables of which something is remembered."""
    with store.read() as connection:
        return set(connection.scalars(select(observations.c.table_id).distinct()))


def lend_past(store: Store, lenders: Mapping[TableId, TableId]) -> None:
    """Gives each table the observations and acceptances of its lender, in place of its own."""
    with store.write() as connection:
        for borrower, lender in lenders.items():
            for table in (acceptances, observations) if borrower != lender else ():
                _, *others = table.columns
                lent = select(literal(borrower), *others).where(table.c.table_id == lender)
                connection.execute(delete(table).filter_by(table_id=borrower))
                connection.execute(table.insert().from_select(list(table.columns), lent))


def replace_in_keys(store: Store, table_id: TableId, old: str, new: str) -> None:
    """Moves a table's observations to the keys that have `new` in place of `old`."""
    moved = observations.update().values(key=func.replace(observations.c.key, old, new))
    with store.write() as connection:
        connection.execute(moved.filter_by(table_id=table_id))


def _totals(store: Store) -> dict[tuple[str, str], int]:
    with store.read() as connection:
        return {(row.source, row.key): row.total for row in connection.execute(select(counters))}
