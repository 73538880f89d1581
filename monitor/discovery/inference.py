"""Infers the settings that a table's entry leaves out. `init` and globs both come through here."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.schema import Kind
from tablewatch.monitor.discovery import naming, timing
from tablewatch.monitor.discovery.entries import SELDOM, parsed_partition
from tablewatch.monitor.discovery.inferred import Inferred
from tablewatch.monitor.discovery.study import Study
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.server.trust import HUGE_ROWS
from tablewatch.monitor.model.errors import SourceError, Unreachable

_MOST_ROWS_HELD = 500_000
"""Of the samples that are read ahead, and wait in memory for their turn."""
_STABLE_KEY = "document_id"
_DUE_AFTER = {"hour": "2h", "day": "6h", "week": "1d", "month": "2d"}
_ARRIVAL_NAME = r"(submission|loaded|ingested|received|inserted|event)(_\w+)?|timestamp|ts"


def infer(engine: Engine[Any], studies: Sequence[Study], at: datetime) -> None:
    """Fills in each study's `inferred`. A table that cannot be understood stops no other."""
    for study in studies:
        _choose_kind(study)
    dated = [study for study in studies if study.inferred.settings["kind"] != "live"]
    _list_stored_partitions(engine, dated, at)
    with _reading(engine, dated, at):
        _each(dated, timing.list_candidates)
        _read_ahead(dated, lambda study: _first_history_sql(study, at))
        _each(dated, lambda study: timing.choose_partition(study, at))
        for study in dated:
            _keep_key(study)
        _learn_from_data([study for study in dated if study.reader], at)
    for study in dated:
        _finish(study, at)


def _choose_kind(study: Study) -> None:
    layout, inferred, earlier = study.layout, study.inferred, study.earlier
    *datasets, _ = names.fold(study.table.name)
    by_dataset = next((k for k in ("live", "stable") if "".join(datasets).endswith(f"_{k}")), None)
    if by_dataset == "live" and not layout.sliceable:
        by_dataset = None
    kept = earlier and earlier.pinned and earlier.settings.get("kind")
    kind = study.given.get("kind") or kept or layout.kind or by_dataset or "derived"
    if kind == "live" and (column := _arrival_column(layout)):
        inferred.give("partition", {"column": column}, "it says when a row arrived")
    elif kind == "live":
        kind = "derived"
    inferred.give("kind", kind, "the source says so" if layout.kind else "its name says so")
    if layout.always_billed and kind != "live":
        inferred.give("check_every", SELDOM, "every pass is billed")


def _arrival_column(layout: Layout) -> str | None:
    fields = layout.facts.schema.fields
    stamps = [f.name for f in fields if f.kind in (Kind.WALL_TIME, Kind.INSTANT) and not f.hidden]
    likely = [name for name in stamps if name == layout.partition.get("column")]
    likely += [name for name in stamps if re.fullmatch(_ARRIVAL_NAME, name.lower())]
    return next(map(names.join, likely + stamps), None)


def _list_stored_partitions(engine: Engine[Any], studies: Sequence[Study], at: datetime) -> None:
    """A layout has a piece for each partition only once the table says how it is partitioned."""
    stored = {}
    for study in studies:
        if study.layout.partition and study.entry.is_open:
            with suppress(ValueError):
                partition = parsed_partition(study.layout.partition)
                stored[study] = study.table.replace(partition=partition)
    layouts = engine.describe(list(stored.values()), at) if stored else {}
    for study in stored:
        if isinstance(layout := layouts[study.table.name], Layout):
            study.listed = layout


@contextmanager
def _reading(engine: Engine[Any], studies: Sequence[Study], at: datetime) -> Iterator[None]:
    """Gives a reader to the studies whose data may be read. No billed data may."""
    wanted = [study for study in studies if study.entry.is_open]
    if not engine.in_process:  # a server has other work than to read a huge table whole
        wanted = [study for study in wanted if (study.layout.size or 0) < HUGE_ROWS]
    if not (wanted and engine.source.traits.reads.unbilled):
        yield
        return
    from tablewatch.monitor.discovery.reader import EmbeddedReader, Reader  # loads NumPy

    reader = (EmbeddedReader if engine.in_process else Reader)(engine, at)
    for study in wanted:
        study.reader = reader
    with engine.connected():
        yield


def _learn_from_data(studies: Sequence[Study], at: datetime) -> None:
    if not studies:
        return
    from tablewatch.monitor.discovery import keys, last_load, likeness, replay, totals

    keyless = {s: s.layout.size or 0 for s in studies if not s.inferred.check("duplicates")}
    for some in packed(keyless, _MOST_ROWS_HELD):
        _read_ahead(some, keys.sample_sql)
        _each(some, keys.find_key)
    _each(studies, lambda study: likeness.take_likeness(study, at))
    _each(studies, lambda study: last_load.note_last_load(study, at))
    _each(studies, totals.note_totals)
    replay.loosen_row_counts(studies, at)


def _each(studies: Sequence[Study], step: Callable[[Study], None]) -> None:
    """A table on which a step fails goes by its names, and is looked at again another day."""
    for study in studies:
        try:
            step(study)
        except Unreachable:
            raise
        except Exception as error:
            study.reader = study.listed = None
            study.inferred.settled = False
            cause = str(error) if isinstance(error, SourceError) else type(error).__name__
            study.inferred.reasons["problem"] = f"it could not be understood: {cause}"
            if study.earlier:
                study.inferred.settings = dict(study.earlier.settings)


def _read_ahead(studies: Sequence[Study], sql_of: Callable[[Study], str | None]) -> None:
    wanted = []
    for study in studies:
        with suppress(ValueError):  # it comes up again when the table is read
            if study.reader and (sql := sql_of(study)):
                wanted.append((study.layout, sql))
    if reader := next((study.reader for study in studies if study.reader), None):
        reader.read_ahead(wanted)


def _first_history_sql(study: Study, at: datetime) -> str | None:
    if not study.candidates or study.is_stored_by(study.candidates[0]):
        return None
    return timing.history_sql(study, study.candidates[0], at)


def _keep_key(study: Study) -> None:
    """A key is never taken back, since the fault that it is there to catch would take it back."""
    earlier, inferred = study.earlier, study.inferred
    if inferred.check("duplicates"):
        return
    if earlier and (check := earlier.check("duplicates")):
        inferred.add_check(check, earlier.reasons.get("duplicates", "an earlier release chose it"))
    elif inferred.settings.get("kind") == "stable" and _STABLE_KEY in study.schema.leaves:
        check = {"type": "duplicates", "key": [_STABLE_KEY]}
        inferred.add_check(check, "it is the key of every stable table")


def _finish(study: Study, at: datetime) -> None:
    inferred, table, earlier = study.inferred, study.table, study.earlier
    if inferred.settings.get("kind") == "derived" and _is_snapshot(study):
        inferred.give("kind", "snapshot", "its name, or its partition's, says so")
    if study.layout.always_billed and "partition" in inferred.settings:
        _fix_due_time(inferred)
    ids = (field.name for field in study.schema.fields if naming.is_own_id(field.name, table.name))
    if not naming.keeps_versions(table.name, study.schema) and (own_id := next(ids, None)):
        inferred.guesses["key"] = [names.join(own_id)]
    if study.reader:
        inferred.settled &= study.layout.size != 0
        inferred.day, inferred.fingerprint = at.date().isoformat(), study.layout.fingerprint
    if earlier:  # so that it is still compared with the others as of the day of their first look
        inferred.likeness |= earlier.likeness
        inferred.tallies = earlier.tallies or inferred.tallies


def _fix_due_time(inferred: Inferred) -> None:
    """A snapshot is due from its label, not its end, so it gets at least a day."""
    partition = inferred.settings["partition"]
    every = partition.get("every", "day")
    is_daily_snapshot = inferred.settings["kind"] == "snapshot" and every == "day"
    due_after = "1d" if is_daily_snapshot else _DUE_AFTER[every]
    reason = f"{inferred.reasons.get('partition')}; learning when it arrives would be billed"
    inferred.give("partition", partition | {"due_after": due_after}, reason)


def _is_snapshot(study: Study) -> bool:
    """A snapshot is due at the start of its period, which one of a month's end cannot be."""
    if "kind" in study.given or (study.earlier and study.earlier.pinned):
        return False
    partition = study.inferred.settings.get("partition", {})
    is_named = "snapshot" in f"{names.fold(study.table.name)[-1]} {partition.get('column')}"
    is_mid_month = partition.get("every") == "month" and any(day.day > 1 for day in study.history)
    return is_named and not is_mid_month
