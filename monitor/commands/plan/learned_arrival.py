"""Says, for `plan`, what has been learned of when a table's rows come."""

from collections.abc import Iterable

from tablewatch.checks.arrival.journal import Journal
from tablewatch.checks.arrival.lateness import usually_here, usually_written
from tablewatch.checks.table import TableId
from tablewatch.checks.wording import iso
from tablewatch.monitor.runner import keys
from tablewatch.monitor.runner.runner import BATCH
from tablewatch.monitor.runner.table_pass import TablePass
from tablewatch.monitor.runner.writes import remembered_cadence
from tablewatch.monitor.store import records
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.records import Record


def learned_arrivals(store: Store, passes: Iterable[TablePass]) -> dict[TableId, str]:
    """From earlier passes, or else from metadata. A table with nothing to learn is left out."""
    learning = [each for each in passes if each.arrivals or each.writes]
    found: dict[TableId, str] = {}
    for start in range(0, len(learning), BATCH):
        batch = {each.table.id: each for each in learning[start : start + BATCH]}
        wanted = {id: keys.arrival_key(each.table) for id, each in batch.items()}
        stored = records.load_observations(store, wanted)
        found |= {id: _in_words(each, stored[id]) for id, each in batch.items()}
    return found


def _in_words(table_pass: TablePass, record: Record) -> str:
    table, at = table_pass.table, table_pass.planner.at
    column = table.load_time(table_pass.planner.layout.facts.schema)
    evidence = column or "the times of its loads"
    if column and table.loaded_at is None:
        evidence += " (named like a load time)"
    unlearned = f"still to be learned from {evidence}"

    if table_pass.writes:
        cadence = remembered_cadence(table, record, at)
        if cadence is None:
            return f"taken to be static; any habit of writes is {unlearned}"
        return f"{usually_written(cadence)}, next due {iso(cadence.due)}; learned from {evidence}"

    past = record.observations.get(keys.arrival_key(table))
    timetable = Journal(table.calendar, past, at).timetable() if past else table_pass.timetable
    awaited = timetable and timetable.awaited(at)
    if not awaited or not (habit := usually_here(awaited, table.calendar)):
        return unlearned
    return f"{habit}, next due {iso(awaited.due)}; learned from {evidence}"
