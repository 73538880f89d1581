"""Looks at a sample of a table for its key."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta

import numpy

from tablewatch.checks import names
from tablewatch.checks.formats import Format
from tablewatch.checks.periods import Period
from tablewatch.checks.schema import Field, Kind
from tablewatch.checks.wording import count
from tablewatch.monitor.discovery import naming, queries
from tablewatch.monitor.discovery.inferred import Settings
from tablewatch.monitor.discovery.key_sample import LEAST_ROWS, KeySample
from tablewatch.monitor.discovery.study import Study
from tablewatch.monitor.engines.layout import digest

_MOST_CANDIDATES = 16
_MOST_COMPARED = 64
_LONGEST_KEY = 4
_MOST_FAULTY = 0.05
"""A table's own id that repeats a little is a key with a fault, which the check should report."""
_HABIT = 3
"""With repeats in as many partitions, some repeats are normal for the table."""
_HEADROOM, _MOST_ALLOWED = 3, 0.25
"""Such a table may have so many times its usual share of repeats, up to this share."""
_AMOUNT = (
    r"count|total|sum|amount|price|value|qty|quantity|size|time|delay|distance|^n(um)?_|^n$|s$"
    r"|revenue|balance|cost|spend|score|duration"
)


def sample_sql(study: Study, fields: Sequence[Field] | None = None) -> str:
    assert study.reader
    partition = study.partition
    step = partition and min(partition.every.length, timedelta(days=1))
    columns = tuple(field.name for field in fields or _candidates(study))
    table_sql, where = study.table_sql(partition), study.table.where
    return queries.hashed_sample(table_sql, where, step, columns, study.reader.sample_rows)


def find_key(study: Study) -> None:
    """Adds `duplicates` on the fewest likely columns that tell a partition's rows apart."""
    inferred, fields = study.inferred, _candidates(study)
    check: Settings
    if study.partition and _has_a_row_a_period(study):
        check = {"type": "duplicates", "key": list(study.partition.time.columns)}
        inferred.add_check(check, "it has one row in each partition")
        return
    if not fields:
        return
    sample = _sample(study, fields)
    if is_versioned := naming.keeps_versions(study.table.name, study.schema):
        key = _versioned_key(study, sample, fields)
    else:
        key = _id(study, sample, fields) or _composite_key(study, sample, fields)
    if not key:
        has_own_id = naming.is_own_id(fields[0].name, study.table.name)
        inferred.settled &= sample.rows >= LEAST_ROWS and not has_own_id  # a fault may hide it
        return
    columns = [*_only_date(study), *(names.join(field.name) for field in key)]
    check = {"type": "duplicates", "key": columns}
    place = " in each partition" if study.partition else ""
    reason = f"it tells the rows apart{place}, going by {count(sample.rows, 'row')}"
    if is_versioned:
        reason += "; the table keeps versions, so an entity's id alone will repeat"
    if sample.surplus(key) and len(shares := sample.surplus_shares(key)) >= _HABIT:
        usual = sorted(shares)[-2]  # the worst may have been a fault
        check["max_ratio"] = min(math.ceil(100 * _HEADROOM * usual) / 100, _MOST_ALLOWED)
        reason += f"; some repeats are allowed, since {len(shares)} partitions had them"
    inferred.add_check(check, reason)
    if sample.rows >= LEAST_ROWS:
        inferred.likeness["keys"] = digest(sample.rows, int(sample.columns[key[0]].sum()))


def _has_a_row_a_period(study: Study) -> bool:
    counts = list(study.history.values())
    return len(counts) >= LEAST_ROWS and counts.count(1) >= (1 - _MOST_FAULTY) * len(counts)


def _candidates(study: Study) -> list[Field]:
    name, partition = study.table.name, study.partition
    taken = partition.time.columns if partition else ()
    fields = [f for f in study.schema.fields if _can_be_key(f) and f.name not in taken]
    fields.sort(key=lambda f: (not naming.is_own_id(f.name, name), not naming.is_id(f.name)))
    start = naming.keeps_versions(name, study.schema) and naming.version_start(study.schema)
    if start:
        return [*(field for field in fields[:_MOST_CANDIDATES] if field != start), start]
    return fields[:_MOST_CANDIDATES]


def _versioned_key(study: Study, sample: KeySample, fields: list[Field]) -> list[Field]:
    """An id that is unique today will repeat after the first change, so it is never enough."""
    if not (start := naming.version_start(study.schema)):
        return []
    for field in fields:
        if naming.is_id(field.name) and not sample.surplus([field, start]):
            is_trusted = naming.is_own_id(field.name, study.table.name) or sample.rows >= LEAST_ROWS
            return [field, start] if is_trusted else []
    return []


def _id(study: Study, whole: KeySample, fields: list[Field]) -> list[Field]:
    ids = [field for field in fields if naming.is_id(field.name)]
    surplus = {field: whole.surplus([field]) for field in ids}
    own = {field for field in ids if naming.is_own_id(field.name, study.table.name)}
    for field in sorted(ids, key=lambda field: (field not in own, surplus[field])):
        if field in own and whole.rows > 1 and surplus[field] <= _MOST_FAULTY * whole.rows:
            return [field]
        if whole.rows < LEAST_ROWS:
            continue
        sound = whole.sound([field])
        is_likely = whole.has_only_strays([field]) or (sound and sound.is_deliberate([field]))
        if is_likely and _repeats_only_in_copies(study, whole, [field]):
            return [field]
    return []


def _composite_key(study: Study, whole: KeySample, fields: list[Field]) -> list[Field]:
    if not (sample := whole.sound(fields)):
        return []
    key: list[Field] = []
    while not key or sample.surplus(key):
        if len(key) == min(_LONGEST_KEY, len(fields)):
            return []
        unused = (field for field in fields if field not in key)
        key.append(min(unused, key=lambda field: sample.surplus([*key, field])))
    for field in key[:-1]:  # the column that told most rows apart may have done so by chance
        if not sample.surplus(fewer := [each for each in key if each is not field]):
            key = fewer
    return key if sample.is_deliberate(key) and _repeats_only_in_copies(study, whole, key) else []


def _repeats_only_in_copies(study: Study, whole: KeySample, key: list[Field]) -> bool:
    """Rows that share a key and differ elsewhere may well be healthy."""
    if not whole.surplus(key):
        return True
    others = [field for field in study.schema.fields if field not in key and _is_content(field)]
    others.sort(key=lambda field: field not in whole.columns)
    row = [*key, *others[:_MOST_COMPARED]]
    wide = _sample(study, row)
    return wide.surplus(key) == wide.surplus(row)


def _only_date(study: Study) -> list[str]:
    """A table with one date needs it in the key, in case tomorrow's rows are added to today's.

    A finer time differs between two loads of the same rows, so in a key it would hide them.
    """
    time = study.inferred.guesses.get("partition")
    if not time:
        return []
    if "format" in time:
        is_date = Format.parse(time["format"]).period in (Period.DAY, Period.MONTH)
    else:
        is_date = study.schema.find(time["column"])[-1].kind is Kind.DATE
    return [time["column"]] if is_date else []


def _sample(study: Study, fields: Sequence[Field]) -> KeySample:
    assert study.reader
    ticks, *columns = study.reader.read(study.layout, sample_sql(study, fields), len(fields) + 1)
    partition = study.partition
    if partition and partition.every is Period.WEEK:
        ticks = (ticks + 3 - partition.weekday) // 7  # 1970 began on a Thursday
    elif partition and partition.every is Period.MONTH:
        ticks = ticks.astype("datetime64[D]").astype("datetime64[M]")
    hashes = (column.view(numpy.uint64) for column in columns)
    return KeySample(ticks.astype(numpy.uint64), dict(zip(fields, hashes, strict=True)))


def _is_content(field: Field) -> bool:
    """What a loader adds differs between two loads of one row."""
    is_added = naming.names_a_load(field.name) or naming.words(field.name) == "run_id"
    return not (field.hidden or is_added or naming.names_a_snapshot(field.name))


def _can_be_key(field: Field) -> bool:
    name = naming.words(field.name)
    if field.hidden or (not _is_content(field) and name != "_id" and not name.endswith("scd_id")):
        return False
    if field.kind in (Kind.INTEGER, Kind.DECIMAL):
        is_number = field.kind is Kind.INTEGER and not re.search(_AMOUNT, name)
        return naming.is_id(field.name) or is_number
    return field.kind in (Kind.TEXT, Kind.BOOLEAN)
