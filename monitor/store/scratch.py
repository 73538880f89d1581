"""A throwaway store, for a run that learns from the real one and must leave it as it was."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import ColumnElement, Table, delete, func, literal, select

from tablewatch.checks.table import TableId
from tablewatch.monitor.store.database import Store, upsert
from tablewatch.monitor.store.schema import acceptances, counters, memories, notes, observations

_ROWS_AT_ONCE = 500


@contextmanager
def copy_of(store: Store) -> Iterator[Store]:
    """It has no observations until `copy_past`. Only what is spent goes back, for the caps."""
    with (
        TemporaryDirectory(prefix="tablewatch-") as folder,
        closing(Store(str(Path(folder, "scratch.db")))) as copy,
    ):
        for table in (acceptances, counters, memories, notes):
            _copy_rows(store, copy, table)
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


def copy_past(store: Store, copy: Store, tables: Collection[TableId]) -> None:
    """The observations of every table would be most of the store."""
    _copy_rows(store, copy, observations, observations.c.table_id.in_(tables))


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


def _copy_rows(store: Store, copy: Store, table: Table, *wanted: ColumnElement[bool]) -> None:
    with store.read() as source, copy.write() as target:
        for rows in (
            source.execute(select(table).where(*wanted)).mappings().partitions(_ROWS_AT_ONCE)
        ):
            upsert(target, table, list(map(dict, rows)))


def _totals(store: Store) -> dict[tuple[str, str], int]:
    with store.read() as connection:
        return {(row.source, row.key): row.total for row in connection.execute(select(counters))}
