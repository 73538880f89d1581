"""Chooses a table's partition, and fits what is expected of it to its history."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from tablewatch.checks.load_time import load_time_column
from tablewatch.checks.periods import ALL, UNDATED, Period, to_wall
from tablewatch.checks.schema import ColumnError
from tablewatch.checks.wording import count, duration
from tablewatch.monitor.discovery import naming, queries
from tablewatch.monitor.discovery.cadence import (
    DAY,
    LEAST_PERIODS,
    History,
    allowed_age,
    cadence,
    longest_wait,
    share_with_rows,
)
from tablewatch.monitor.discovery.candidates import candidates, is_monthly, is_named_so
from tablewatch.monitor.discovery.entries import parsed_partition
from tablewatch.monitor.discovery.inferred import Settings
from tablewatch.monitor.discovery.study import Study
from tablewatch.monitor.model.errors import BadQuery

_AHEAD = timedelta(days=60)
_YOUNG = timedelta(days=28)
_ARCHIVED = timedelta(days=365)
_BUSY_DAY = 30
"""Rows. With as many, a table that skips days is still worth judging a day at a time."""
_TIME_KEYS = ("column", "columns", "format")
_PERIOD_KEYS = (*_TIME_KEYS, "every", "weekday")


class Trial(NamedTuple):
    """A candidate partition, and what the table's history on it is like."""

    keys: Settings
    history: History
    rhythm: Settings | None
    runs_ahead: bool


def list_candidates(study: Study) -> None:
    """A choice that the entry has made, or by which history is stored, is not made again."""
    earlier, name = study.earlier, study.table.name
    kept = earlier and earlier.settings.get("partition")
    if own := study.table.partition:
        study.candidates = [] if own.located else candidates(study)
    elif "partition" in study.given and study.given["partition"] is None:
        study.candidates = []
    elif kept and _is_kept(study):
        study.candidates = [{key: kept[key] for key in kept if key in _PERIOD_KEYS}]
    elif earlier and earlier.pinned:
        study.inferred.reasons["partition"] = "an earlier release watched it whole"
    elif not study.layout.partition and naming.keeps_versions(name, study.schema):
        study.inferred.reasons["partition"] = "it keeps each version of a row"
    else:
        study.candidates = candidates(study)
        if not study.layout.partition and naming.is_dimension(name):
            study.inferred.reasons["partition"] = "it is named as a dimension or a seed"
            study.candidates = [each for each in study.candidates if _is_load_or_snapshot(each)]


def history_sql(study: Study, keys: Settings, at: datetime, summed: tuple[str, ...] = ()) -> str:
    table_sql = study.table_sql(parsed_partition(keys))
    return queries.rows_by_day(table_sql, study.table.where, at + _AHEAD, summed)


def choose_partition(study: Study, at: datetime) -> None:
    now = to_wall(at, study.table.timezone)
    if not study.candidates:
        if not study.table.partition:
            study.inferred.reasons.setdefault("partition", "no column says when its rows happened")
        return
    if not study.reader and not study.listed:
        _choose_by_name(study)
        return
    trials: list[Trial] = []
    for keys in study.candidates:
        if _is_load(keys) and any(len(each.history) >= LEAST_PERIODS for each in trials):
            break  # partitions of the load time would show each fault a day late
        with suppress(BadQuery, ColumnError):
            trials.append(trial := _try(study, keys, at, now))
            if trial.rhythm and not trial.runs_ahead and _is_usable(study, trial, now):
                break
    if usable := [trial for trial in trials if _is_usable(study, trial, now)]:
        # Dates that run into the future hide a late load, so they are a last resort.
        _adopt(study, min(usable, key=lambda each: (not each.rhythm, each.runs_ahead)), now)
    else:
        _watch_whole(study, trials, now)


def _choose_by_name(study: Study) -> None:
    best = study.candidates[0]
    if study.is_stored_by(best) or _is_kept(study):
        study.inferred.give("partition", best, _origin(study, best))
    elif any(map(is_named_so, study.candidates)) and not naming.is_dimension(study.table.name):
        every = "month" if is_monthly(best) else "day"
        study.inferred.give("partition", best | {"every": every}, "its columns are named so")
    else:
        study.inferred.guesses["partition"] = {"column": best["column"]} if "column" in best else {}
        study.inferred.reasons["partition"] = "its data was not read, and no name says how it loads"


def _try(study: Study, keys: Settings, at: datetime, now: datetime) -> Trial:
    counted = _listed_history(study) if study.is_stored_by(keys) else {}
    every = Period(keys.get("every", "day"))
    if not counted and study.reader:
        days, rows = study.reader.read(study.layout, history_sql(study, keys, at), 2)
        pairs = sorted(zip(days.tolist(), rows.tolist(), strict=True))
        counted = {midnight(day): rows for day, rows in pairs if day > 0}
        every = Period.DAY
    history = {start: rows for start, rows in counted.items() if start <= now}
    return Trial(keys, history, cadence(history, every), len(counted) > len(history) + 1)


@lru_cache(maxsize=4_096)
def midnight(day: int) -> datetime:
    return datetime(1970, 1, 1) + day * DAY


def _listed_history(study: Study) -> dict[datetime, int | None]:
    history: dict[datetime, int | None] = {}
    every = Period(study.layout.partition.get("every", "day"))
    weekday = parsed_partition(study.layout.partition).weekday
    for piece in study.listed.pieces if study.listed else ():
        if piece.span not in (ALL, UNDATED) and piece.rows != 0:
            start = every.floor(to_wall(piece.span.start, study.table.timezone), weekday)
            history[start] = piece.rows and piece.rows + (history.get(start) or 0)
    return dict(sorted(history.items()))


def _is_usable(study: Study, trial: Trial, now: datetime) -> bool:
    keys, history = trial.keys, trial.history
    if study.is_stored_by(keys) or _is_kept(study):
        return True
    if _is_load(keys) and naming.is_updated(study.schema):
        return False  # an update would move a row out of its partition
    if history and not is_monthly(keys) and any(map(is_monthly, study.candidates)):
        newest = max(history)
        if (newest + DAY).day == 1 and now - newest > 3 * DAY:
            return False  # it may well be loaded a whole month at a time
    if trial.rhythm:
        return not study.layout.partition or trial.rhythm["every"] == "day"
    if study.layout.partition:
        return False
    if len(history) < LEAST_PERIODS:  # a telling name is enough for a young table
        return len(history) == 2 and is_named_so(keys) and longest_wait(history) == DAY
    is_busy = median(rows or 0 for rows in history.values()) >= _BUSY_DAY
    return is_busy and share_with_rows(history) >= 0.5


def _adopt(study: Study, trial: Trial, now: datetime) -> None:
    inferred, history = study.inferred, trial.history
    keys, rhythm = dict(trial.keys), trial.rhythm or {}
    is_pinned = study.earlier and study.earlier.pinned
    # A pinned table's history is by its period. Only a day is given up, if it never had daily rows.
    if not is_pinned or keys.get("every", "day") == "day":
        keys |= rhythm
    every, reason = Period(keys.get("every", "day")), _origin(study, trial.keys)
    if study.is_stored_by(keys) and study.listed:
        study.layout = study.listed
    if history:
        first, newest = min(history), max(history)
        # Days that go missing later must not move it.
        kept = study.earlier.settings.get("partition", {}) if study.earlier else {}
        keys["start"] = min(every.label(first), kept.get("start", "9999"))
        reason += f"; it has rows in {count(len(history), every.value)} from {keys['start']} on"
        if len(history) <= parsed_partition(keys).lookback:
            reason += '; if old partitions are dropped, set "expires_after"'
        inferred.settled &= newest - first >= _YOUNG
        if now - newest > _ARCHIVED and not is_pinned:
            inferred.settled = False
            _expect_no_rows(study, f"it has had no rows since {every.label(newest)}", None)
        elif not rhythm and len(history) >= LEAST_PERIODS:
            wait = longest_wait(history)
            why = f"not every {every.value} has rows, and it has gone {duration(wait)} without"
            _expect_no_rows(study, why, 2 * (wait + every.length))
    elif study.reader:
        inferred.settled = False
    study.history = history
    inferred.give("partition", keys, reason)


def _expect_no_rows(study: Study, reason: str, max_age: timedelta | None) -> None:
    skipped = ["zero_rows", "row_count"]
    if max_age:
        hours = max_age // timedelta(hours=1)
        written = f"{hours}h" if hours % 24 else f"{hours // 24}d"
        study.inferred.add_check({"type": "freshness", "max_age": written}, reason)
    study.inferred.give("skip_checks", skipped if max_age else [*skipped, "freshness"], reason)


def _watch_whole(study: Study, trials: list[Trial], now: datetime) -> None:
    inferred = study.inferred
    longest = max(trials, key=lambda trial: len(trial.history), default=None)
    if longest and len(longest.history) >= LEAST_PERIODS:
        inferred.settled &= max(longest.history) - min(longest.history) >= _YOUNG
        reason = f"its rows keep to no schedule in {_columns(longest.keys)}"
    else:
        inferred.settled, reason = False, "it has too few dates to show a schedule"
    inferred.reasons.setdefault("partition", reason)
    if study.earlier and (check := study.earlier.check("freshness")):
        inferred.add_check(check, study.earlier.reasons["freshness"])  # a stall must not loosen it
        return
    for keys, history, *_ in trials:
        if len(history) == 1 and _is_load_or_snapshot(keys):
            time = {key: keys[key] for key in _TIME_KEYS if key in keys}
            inferred.guesses["partition"] = time
            max_age = allowed_age(now - max(history))
            # How often a table with a load time is written is learned, and need not be guessed.
            if max_age and not load_time_column(study.schema):
                why = "it has only one date, so each load is taken to replace the last"
                inferred.add_check({"type": "freshness", **time, "max_age": max_age}, why)
            return


def _origin(study: Study, keys: Settings) -> str:
    if study.earlier and study.earlier.pinned:
        return "an earlier release chose it"
    if study.is_stored_by(keys):
        return "the table is stored so"
    if _is_load(keys):
        return "the load time is its only time"
    return f"{_columns(keys)} says when a row happened"


def _is_kept(study: Study) -> bool:
    earlier = study.earlier
    return bool(earlier and "partition" in earlier.settings and (earlier.pinned or earlier.day))


def _is_load(keys: Settings) -> bool:
    return naming.names_a_load(keys.get("column", ""))


def _is_load_or_snapshot(keys: Settings) -> bool:
    return _is_load(keys) or naming.names_a_snapshot(keys.get("column", ""))


def _columns(keys: Settings) -> str:
    return keys.get("column") or f"({', '.join(keys['columns'])})"
