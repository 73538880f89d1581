from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from tablewatch.checks.arrival.lateness import late_load, usually_here
from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.partitioning import Partitioning
from tablewatch.checks.periods import END, from_wall
from tests import loaders
from tests.loaders import DAILY, START, Watcher, loads_of, moment

TODAY = 60
"""A Friday."""


def day(number):
    return START + timedelta(days=number)


def load(number, hours, rows=10_000):
    return Load(int(moment(number, hours).timestamp()), rows)


def yesterday(loads, hours=0):
    timetable = Watcher(loads).look(moment(TODAY, hours))
    return timetable.find(day(TODAY - 1).date().isoformat())


def newest_judged(watcher, at):
    return watcher.look(at).due_partitions(at, None).newest


@pytest.mark.parametrize("schedule", loaders.SCHEDULES)
def test_a_healthy_table_raises_no_alarm_from_the_first_pass_on(schedule):
    assert Watcher(loads_of(schedule, TODAY + 5)).replay(TODAY, 4) == []


@pytest.mark.parametrize("seed", range(10))
def test_a_steady_habit_is_overdue_within_the_hour(seed):
    expected = yesterday(loads_of(loaders.steady, TODAY - 1, seed))
    assert usually_here(expected, DAILY) == "usually here by 05:30 UTC"
    assert moment(TODAY, 6) < expected.due <= moment(TODAY, 6.5)


def test_a_wandering_habit_gets_more_room():
    expected = yesterday(loads_of(loaders.wandering, TODAY - 1))
    assert moment(TODAY, 11) < expected.due < moment(TODAY, 16)


def test_a_weekday_may_have_a_habit_of_its_own():
    watcher = Watcher(loads_of(loaders.later_at_weekends, TODAY))
    friday = watcher.look(moment(TODAY, 6)).awaited(moment(TODAY, 6))
    assert usually_here(friday, DAILY) == "usually here by 10:30 UTC"
    assert yesterday(watcher.loads).due <= moment(TODAY, 6.5)


def test_outages_and_backfills_teach_nothing():
    loads = loads_of(loaders.steady, TODAY - 1)
    loads |= {day(n): [load(30, 12 + n / 10)] for n in range(29)}  # the table's first filling
    loads |= {day(n): [load(57, 15)] for n in range(40, 46)}
    loads |= {day(n): [load(n + 1, 9 + n % 5)] for n in (35, 48, 52)}
    loads |= {day(n): [load(57, 5.3)] for n in (54, 55, 56)}  # a job that stood still
    assert yesterday(loads).due <= moment(TODAY, 6.5)


def test_a_job_that_has_moved_is_followed():
    loads = loads_of(loaders.steady, TODAY - 1)
    loads |= {day(n): [load(n + 1, 9)] for n in range(TODAY - 9, TODAY - 1)}
    assert usually_here(yesterday(loads), DAILY) == "usually here by 09:00 UTC"


def test_a_job_that_rewrites_its_last_three_days_is_known_by_the_first_writing():
    loads = {day(n): [load(min(n + 3, TODAY - 1), 5.4)] for n in range(TODAY - 1)}
    assert yesterday(loads).due <= moment(TODAY, 6.5)


def test_a_table_that_is_rebuilt_whole_is_learned_from_pass_to_pass():
    watcher = Watcher({})
    for today in range(TODAY - 10, TODAY):
        watcher.loads = {day(n): [load(today, 5.4)] for n in range(today)}
        awaited = watcher.look(moment(today, 12)).awaited(moment(today, 12))
        assert awaited.usual or awaited.due >= moment(today + 2)
    assert usually_here(awaited, DAILY) == "usually here by 05:30 UTC"


class Model(Watcher):
    """Built three hours after the load whose time it carries."""

    def there(self, wall, at):
        return super().there(wall, at - timedelta(hours=3))


def test_a_model_known_to_carry_load_times_has_its_own_habit_after_one_build():
    carrying = replace(DAILY, carries_load_time=True)
    watcher = Model(loads_of(loaders.steady, TODAY + 10), calendar=carrying)
    assert watcher.replay(TODAY, 1) == []
    assert watcher.timetable.awaited(watcher.at).due < loaders.moment(TODAY + 1, 10.5)


def test_a_job_that_rests_at_weekends_is_not_late_before_that_is_learned():
    watcher = Watcher(loads_of(loaders.not_at_weekends, TODAY + 12), stamped=False)
    assert watcher.replay(TODAY, 10) == []


def test_load_times_that_come_from_upstream_are_given_up_once_they_prove_early():
    watcher = Model(loads_of(loaders.steady, TODAY + 10))
    assert len(watcher.replay(TODAY, 9)) == 1
    assert usually_here(watcher.timetable.awaited(watcher.at), DAILY).endswith(
        ("09:00 UTC", "09:10 UTC")
    )


def test_passes_learn_what_no_time_tells():
    watcher = Watcher(loads_of(loaders.steady, TODAY + 9), stamped=False)
    assert watcher.look(moment(TODAY)).awaited(moment(TODAY)).due == moment(TODAY + 1)
    assert watcher.replay(TODAY, 9) == []
    assert watcher.timetable.awaited(watcher.at).due == moment(TODAY + 9, 6) + timedelta(minutes=55)


def test_a_partition_is_judged_as_it_arrives_and_stays_so_through_a_repair():
    loads = loads_of(loaders.steady, TODAY - 1) | {day(TODAY - 1): [load(TODAY, 5.2, 4_000)]}
    watcher = Watcher(loads)
    assert newest_judged(watcher, moment(TODAY, 5)) == day(TODAY - 2)
    assert newest_judged(watcher, moment(TODAY, 5.4)) == day(TODAY - 1)
    loads[day(TODAY - 1)].append(load(TODAY, 5.5, 100))
    assert newest_judged(watcher, moment(TODAY, 5.5)) == day(TODAY - 1)


def test_the_second_of_two_steps_is_waited_for():
    loads = loads_of(loaders.small_second_step, TODAY)
    assert yesterday(loads, hours=4).settled == END
    assert yesterday(loads, hours=5.7).readable <= moment(TODAY, 5.7)


@pytest.mark.parametrize(
    ("schedule", "finding"),
    [
        (loaders.cut_at_dawn, "only the first rows of 2026-04-30 have come; usually here by 05:20"),
        (
            loaders.two_mornings,
            "only the first rows of 2026-04-29 have come; usually here by 05:20",
        ),
    ],
)
def test_a_late_load_is_named_although_its_partition_has_rows(schedule, finding):
    loads = {
        wall: [each for each in own if each.time < moment(TODAY).timestamp()]
        for wall, own in loads_of(schedule, TODAY + 1).items()
    }
    timetable = Watcher(loads).look(at := moment(TODAY, 6.5))
    assert (
        finding in late_load(timetable, timetable.due_partitions(at, None).spans[-1].label, at)[1]
    )


def test_a_habit_keeps_to_the_tables_clock_when_it_changes():
    paris = Calendar(DAILY.partition, ZoneInfo("Europe/Paris"))
    times = (from_wall(day(n + 1) + timedelta(hours=5.4), paris.zone) for n in range(28))
    loads = {day(n): [Load(int(time.timestamp()), 100)] for n, time in enumerate(times)}
    awaited = Watcher(loads, calendar=paris).look(moment(29)).awaited(moment(29))
    assert (usually_here(awaited, paris), awaited.usual) == (
        "usually here by 05:30 Europe/Paris",
        moment(29, 3.5),
    )


def test_hours_that_are_loaded_once_a_day_are_due_once_a_day():
    hourly = Calendar(Partitioning(column="ts", every="hour"), DAILY.zone)
    loads = {START + timedelta(hours=n): [load(n // 24 + 1, 5.3)] for n in range(24 * 20)}
    watcher = Watcher(loads, calendar=hourly, history=192)
    assert newest_judged(watcher, moment(21, 5)) == day(19) + timedelta(hours=23)
    assert newest_judged(watcher, moment(21, 7)) == day(20) + timedelta(hours=23)


@pytest.mark.parametrize("days_late", [1, 3, 12])
def test_the_oldest_of_several_overdue_partitions_is_the_one_awaited(days_late):
    loads, at = loads_of(loaders.steady, TODAY - days_late), moment(TODAY, 12)
    del loads[day(TODAY - days_late - 2)]  # a gap that later loads have left behind
    timetable = Watcher(loads).look(at)
    assert timetable.awaited(at).usual == moment(TODAY - days_late + 1, 5.5)
    assert timetable.due_partitions(at, None).newest == day(TODAY - 1)


@pytest.mark.parametrize("today", range(TODAY, TODAY + 7))
def test_a_second_step_is_waited_for_once_a_pass_has_seen_one(today):
    watcher = Watcher(loads_of(loaders.two_mornings, today + 11), stamped=False)
    assert set(watcher.replay(today, 10)) <= {day(today - 2).date().isoformat()}


def test_having_seen_a_second_step_delays_no_partition_that_is_empty():
    loads = loads_of(loaders.two_mornings, TODAY + 4)
    watcher = Watcher(loads, stamped=False)
    watcher.replay(TODAY + 4, 1)
    assert watcher.timetable.find(day(TODAY + 4).date().isoformat()).due == moment(TODAY + 6)
