from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tablewatch.monitor.alerts.wording import summary
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store import accepted, inbox, silences
from tablewatch.monitor.triage import incidents, respond
from tablewatch.monitor.triage.accept import accept_finding, accept_partitions, judge_again
from tablewatch.monitor.triage.offer import accept_incident, offer_for
from tablewatch.monitor.triage.silence import end_silences, silence, silence_incident
from tests.rota import DAY, table

HOUR = timedelta(hours=1)
CHECKS = ["zero_rows", "schema"]
ONE = {"zero_rows": "fail", "schema": "pass"}
PAGER = {"channel": "#pager", "escalate_after": "30m"}


def failing(rota, status=ONE, **settings):
    return rota.watch(table("a", tier=1, checks=CHECKS), **settings).report(status, "a").wait()


def kinds(rota, id=1):
    return [each.kind for each in incidents.find(rota.store, id).timeline]


def channels(slack):
    return [post.channel for post in slack.threads]


def reminders(slack):
    return sum("Reminder" in post.text for post in slack.posts)


def test_an_acknowledgement_shows_within_seconds_and_stops_reminders(rota, slack):
    respond.acknowledge(failing(rota).by("ada"), 1)
    rota.follow_actions().wait("3s")
    (first,) = slack.threads
    assert "Acknowledged by: ada, 2026-07-01 12:01 UTC" in first.text
    assert [reply.text for reply in first.replies] == ["📋 Acknowledged by ada: a"]
    rota.restart()
    rota.report(ONE, "a", message="other figures").wait("9h", step="30m")
    assert len(slack.posts) == 2


@pytest.mark.parametrize(
    ("before", "after", "partitions", "how"),
    [
        (ONE, "fail", [DAY], "schema of a"),
        (ONE, ONE, [DAY, "2026-07-01"], "partition 2026-07-01"),
        ("warn", "fail", [DAY], "severity fail."),
    ],
)
def test_reminders_resume_once_it_gets_worse(rota, slack, before, after, partitions, how):
    respond.acknowledge(failing(rota, before).by("ada"), 1)
    rota.follow_actions().wait("5s").report(after, "a", partitions=partitions).wait()
    assert kinds(rota) == ["acknowledged", "worsened"]
    assert f"It got worse: {how}" in slack.threads[0].replies[1].text
    assert "Acknowledged by" not in slack.threads[0].text
    rota.wait("5h", step="30m")
    assert reminders(slack) == 1
    assert respond.acknowledge(rota.by("bo"), 1).author == "bo"


def test_getting_better_or_a_knock_on_failure_is_not_worse(rota):
    rota.watch(table("a", checks=CHECKS), table("b", upstream=["a"])).report("fail", "a").wait()
    respond.acknowledge(rota.by("ada"), 1)
    rota.follow_actions().report({"zero_rows": "warn", "schema": "error"}, "a").wait()
    rota.report("fail", "b").wait()
    assert kinds(rota) == ["acknowledged"]


def test_what_comes_back_is_no_longer_acknowledged(rota):
    respond.acknowledge(failing(rota).by("ada"), 1)
    rota.follow_actions().report("pass", "a").wait().report(ONE, "a").wait()
    assert incidents.find(rota.store, 1).acknowledgement is None


def test_an_action_waits_for_a_leader_and_covers_only_what_was_seen(rota):
    respond.acknowledge(failing(rota).by("ada"), 1)
    assert incidents.find(rota.store, 1).acknowledgement.author == "ada"
    rota.restart()
    rota.report("fail", "a").follow_actions().wait()
    assert kinds(rota) == ["acknowledged", "worsened"]


def test_a_request_that_is_carried_out_again_after_a_crash_is_told_once(rota, slack):
    respond.note(failing(rota).by("ada"), 1, "<!channel> rerunning")
    (request,) = inbox.waiting(rota.store)
    rota.follow_actions().restart()
    inbox.add(rota.store, request.kind, request.document)
    assert kinds(rota) == ["noted"]
    rota.follow_actions().wait("5s")
    assert [each.text for each in slack.threads[0].replies] == [
        "📋 Note by ada: a\n&lt;!channel&gt; rerunning"
    ]


def test_of_many_who_acknowledge_at_once_one_has_it(rota):
    failing(rota)
    with ThreadPoolExecutor() as pool:
        taken = set(pool.map(lambda name: respond.acknowledge(rota.by(name), 1).author, "wxyz"))
    assert len(taken) == 1
    assert kinds(rota.follow_actions()) == ["acknowledged"]


def test_what_was_done_before_the_first_message_is_in_its_thread(rota, slack):
    rota.watch("a").report("fail", "a")
    respond.acknowledge(rota.by("ada"), 1)
    respond.note(rota.by("ada"), 1, "known")
    rota.follow_actions().wait("20s")
    assert not slack.posts
    rota.wait()
    assert "Acknowledged by: ada" in slack.threads[0].text
    assert "known" in slack.threads[0].replies[-1].text


def test_a_closed_incident_takes_only_notes(rota):
    failing(rota).report("pass", "a").wait()
    with pytest.raises(incidents.Stale, match="has closed"):
        respond.acknowledge(rota.by("ada"), 1)
    respond.note(rota.by("ada"), 1, "it was the scheduler")
    assert kinds(rota.follow_actions()) == ["noted"]


def test_checking_again_asks_for_each_table_at_fault(rota):
    rota.watch("a", table("b", upstream=["a"]), "c").report("fail", "a", "b")
    for _ in range(2):
        respond.check_again(rota.by("ada"), 1)
    assert kinds(rota.follow_actions()) == ["rechecked"]
    assert sorted(rota.rechecked[0]["tables"]) == ["a", "b"]


def test_an_incident_escalates_step_by_step_through_a_restart(rota, slack):
    failing(rota, routes=[PAGER, {"channel": "#boss", "escalate_after": "1h"}]).wait("20m", "1m")
    rota.restart()
    assert channels(rota.wait("9m", "1m").slack) == ["#data-triage"]
    assert channels(rota.wait("1m").slack) == ["#data-triage", "#pager"]
    assert "so it goes to slack #pager" in slack.threads[0].replies[0].text
    assert channels(rota.wait("31m", "1m").slack)[2:] == ["#boss"]
    rota.report("pass", "a").wait()
    assert all("Recovered" in post.text for post in slack.threads)
    assert kinds(rota) == ["escalated", "escalated"]


def test_an_acknowledgement_holds_off_escalation_until_it_gets_worse(rota, slack):
    respond.acknowledge(failing(rota, routes=[PAGER]).by("ada"), 1)
    rota.follow_actions().wait("2h", "5m").report("fail", "a").wait("29m", "1m")
    assert "#pager" not in channels(slack)
    assert "#pager" in channels(rota.wait("3m", "1m").slack)


def test_the_time_under_a_silence_does_not_count_towards_escalation(rota, slack):
    silence_incident(failing(rota, routes=[PAGER]).by("ada"), rota.tables, 1, HOUR, "backfill")
    rota.follow_actions().wait("85m", "1m")
    assert "Silenced by ada: a\na, for 1h: backfill" in slack.threads[0].replies[0].text
    assert "#pager" not in channels(slack)
    assert "#pager" in channels(rota.wait("10m", "1m").slack)


def test_a_silence_for_one_check_lets_the_others_speak(rota, slack):
    rota.watch(table("a", checks=CHECKS), routes=[{"severity": "fail", "channel": "#pager"}])
    silence(rota.by("ada"), rota.tables, "a", HOUR, "backfill", "zero_rows")
    assert not rota.report(ONE, "a").wait().slack.posts
    rota.report({"zero_rows": "fail", "schema": "warn"}, "a").wait()
    (post,) = slack.posts
    assert (post.channel, "zero_rows" in post.text) == ("#data-triage", False)
    end_silences(rota.by("bo"), rota.tables, "a")
    rota.follow_actions().wait("5s")
    assert "zero_rows" in slack.threads[1].text
    assert kinds(rota) == ["unsilenced"]


def test_a_silence_that_is_asked_for_twice_is_made_once(rota):
    failing(rota)
    for _ in range(2):
        silence_incident(rota.skip(seconds=1).by("ada"), rota.tables, 1, HOUR, "backfill")
    assert [each.author for each in silences.active(rota.store, rota.now)] == ["ada"]


def test_a_source_that_is_out_of_reach_is_silenced_whole(rota, slack):
    rota.watch("a", "s.b", error_tries=1).report("error", "a", unreachable=True)
    silence_incident(rota.by("ada"), rota.tables, 1, HOUR, "maintenance")
    assert kinds(rota.follow_actions().wait()) == ["silenced"]
    assert not slack.posts


def test_a_holiday_is_one_action_that_spares_longer_partitions(rota):
    hourly, weekly = ({"column": "day", "every": every} for every in ("hour", "week"))
    others = table("h", partition=hourly), table("w", partition=weekly)
    rota.watch("a", *others, table("n", partition=None)).report("fail", "a")
    tables, days = list(rota.tables.values()), ["2026-06-29..2026-07-06"]
    gaps = accept_partitions(rota.by("ada"), rota.tables, tables, days, "shut")
    assert {name: len(own) for name, own in gaps.partitions.items()} == {"a": 8, "h": 192}
    assert gaps.left_out == ["w", "n"]
    assert {each.author for each in accepted.of(rota.store, tables[0])} == {"ada"}
    assert kinds(rota.follow_actions()) == ["accepted"]
    assert rota.rechecked == [{"tables": ["a"]}]
    judge_again(rota.by("ada"), rota.tables, tables, days)
    assert not accepted.load(rota.store)


def test_to_remove_an_acceptance_is_on_the_record_and_takes_effect_at_once(rota):
    tables = list(rota.watch("a", "b").report("fail", "a", "b").wait().tables.values())[:1]
    accept_partitions(rota.by("ada"), rota.tables, tables, [DAY], "shut")
    rota.follow_actions().report("pass", "a").wait()
    rota.rechecked.clear()
    judge_again(rota.by("bo"), rota.tables, tables, [DAY])
    assert rota.follow_actions().rechecked == [{"tables": ["a"]}]
    last = incidents.find(rota.store, 1).timeline[-1]
    assert (last.headline, last.text) == ("Acceptance removed by bo", f"{DAY} of a")
    assert not kinds(rota, 2)


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("2026-06-30..2026-06-01", "ends before it starts"),
        ("2026-06-01..9026-06-01", "more than 10,000"),
        ("2026-06-01..", "a: "),
        ("2026-06-01..2026-06-31", "a: "),
    ],
)
def test_a_bad_range_accepts_nothing(rota, label, error):
    with pytest.raises(UserError, match=error):
        accept_partitions(
            rota.by("ada"), rota.tables, [table("a"), table("b")], [DAY, label], "shut"
        )
    assert not accepted.load(rota.store)


def test_nobody_accepts_more_than_they_were_shown(rota):
    shown = offer_for(incidents.find(failing(rota).store, 1), rota.tables)
    assert str(shown) == "In a, take 2026-06-30 as a known gap."
    rota.report(ONE, "a", partitions=[DAY, "2026-07-01"])
    with pytest.raises(incidents.Stale, match="has changed"):
        accept_incident(rota.by("ada"), rota.tables, 1, "shut", shown.digest)
    assert not accepted.load(rota.store)


def test_accepting_a_fault_in_no_partition_resets_its_check(rota):
    rota.watch(table("a", checks=["schema"])).report("fail", "a", partitions=())
    accept_incident(rota.by("ada"), rota.tables, 1, "planned")
    assert [each.check for each in accepted.of(rota.store, rota.tables["a"])] == ["schema"]


def test_accepting_a_cause_accepts_the_same_partition_where_it_had_spread(rota):
    below = [table(name, upstream=["a"]) for name in ("spread", "well")]
    rota.watch("a", "apart", *below).report("fail", "a", "apart")
    rota.report("fail", "spread", partitions=["2026-06-29", DAY]).wait()
    offer = offer_for(incidents.find(rota.store, 1), rota.tables)
    assert str(offer) == f"In a and spread, take {DAY} as a known gap."
    accept_incident(rota.by("ada"), rota.tables, 1, "shut", offer.digest)
    stored = {name: accepted.load(rota.store).get(t.id, ()) for name, t in rota.tables.items()}
    labels = {name: [each.partition_label for each in rows] for name, rows in stored.items()}
    assert labels == {"a": [DAY], "spread": [DAY], "well": [], "apart": []}


def test_undoing_a_cause_undoes_its_effects_but_not_what_was_accepted_by_name(rota):
    below = [table(name, upstream=["a"]) for name in ("spread", "named")]
    rota.watch("a", *below).report("fail", "a", "spread", "named").wait()
    cause, named = rota.tables["a"], rota.tables["named"]
    accept_partitions(rota.by("ada"), rota.tables, [cause, named], [DAY], "shut")
    undone = judge_again(rota.by("bo"), rota.tables, [cause], [DAY])
    assert undone.partitions == {"a": [DAY], "spread": [DAY]}
    assert accepted.load(rota.store).keys() == {named.id}


def test_accepting_a_column_accepts_it_where_it_had_spread_and_no_other_column(rota):
    below = [table(name, upstream=["a"], checks=["profile"]) for name in ("spread", "other")]
    rota.watch(table("a", checks=["profile"]), *below)
    for name, column in {"a": "amount", "spread": "AMOUNT", "other": "tax"}.items():
        found = {"partition": DAY, "column": column, "metric": "magnitude", "segment": None}
        rota.report("warn", name, findings=[found])
    assert incidents.find(rota.wait().store, 1).affected == ["other", "spread"]
    accept_finding(rota.by("ada"), rota.tables, rota.tables["a"], "amount", DAY, "cents")
    assert accepted.load(rota.store).keys() == {rota.tables[name].id for name in ("a", "spread")}


def test_a_list_does_not_call_a_cause_failing_once_it_passes(rota):
    rota.watch("a", table("b", upstream=["a"])).report("fail", "a", "b").wait()
    rota.report("pass", "a").wait()
    assert summary(incidents.find(rota.store, 1)) == "waiting for 1 table downstream"
