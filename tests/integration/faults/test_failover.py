import signal
import time

import pytest

from tests.daemon import daemon
from tests.integration.faults.rig import SOAK, runs, subjects, wait_for_runs, within


def leads(process):
    return process.metric("tablewatch_leader ") == 1


@pytest.fixture
def replicas(lake, slack, postgres_url):
    """A leader and a standby. One incident has been announced, and another's alert is queued."""
    lake.write("told", rows=0)
    lake.write("queued")
    config = lake.watch("t", "told", "queued", slack=slack, state=postgres_url)
    with daemon(config) as leader, daemon(config, ready="/healthz") as standby:
        leader.wait_until(lambda: slack.threads and not leader.metric("tablewatch_queued_alerts "))
        slack.down = True
        lake.write("queued", rows=0)
        leader.wait_until(lambda: ("chat.postMessage", 503) in slack.calls)
        assert (leads(standby), standby.results(), runs(standby)) == (False, {}, 0)
        yield leader, standby


def assert_each_is_told_once(leader, lake, slack):
    slack.down = False
    leader.wait_until(lambda: "queued" in subjects(slack))
    wait_for_runs(leader, 2, "told")
    assert subjects(slack) == ["queued", "told"]
    assert len(slack.posts) == 2
    lake.write("told")
    leader.wait_until(lambda: slack.threads[0].replies)
    assert "Recovered" in slack.threads[0].replies[0].text


def test_the_leader_is_killed(replicas, lake, slack):
    leader, standby = replicas
    leader.kill()
    with within(30, "takeover after kill -9"):
        standby.wait_until(standby.results)
    assert_each_is_told_once(standby, lake, slack)


def test_the_leader_is_frozen_and_then_resumed(replicas, lake, slack):
    leader, standby = replicas
    leader.send_signal(signal.SIGSTOP)
    try:
        with within(30, "takeover after a freeze"):
            standby.wait_until(standby.results)
    finally:
        slack.down = False  # the old leader wakes with an alert to send, and a way to send it
        leader.send_signal(signal.SIGCONT)
    leader.wait_until(lambda: "lost the lease" in leader.output and not leader.results())
    before = runs(leader)
    assert_each_is_told_once(standby, lake, slack)
    assert (leads(leader), runs(leader)) == (False, before)

    with within(10, "takeover after SIGTERM"):
        assert standby.stop() == 0
        leader.wait_until(leader.results)
    wait_for_runs(leader, 3, "queued")
    assert subjects(slack) == ["queued", "told"]


@pytest.mark.parametrize("seconds", [0, 40] if SOAK else [0])
def test_postgresql_crashes_and_restarts(replicas, postgres, lake, slack, seconds):
    # Each check here runs every second, so a second's outage would be an incident of its own.
    lake.path.write_text(lake.path.read_text().replace("alerts:", "alerts:\n  error_tries: 99"))
    replicas[0].wait_until(lambda: all("reloaded" in each.output for each in replicas))
    with postgres.stopped("immediate"):
        replicas[0].wait_until(lambda: "cannot use the store" in replicas[0].output)
        time.sleep(seconds)
        assert [each.get("/healthz") for each in replicas] == ["ok\n"] * 2
        assert sum(map(leads, replicas)) == (0 if seconds else 1)
    with within(30, f"checking again after an outage of {seconds} s"):
        (leader,) = replicas[0].wait_until(
            lambda: [each for each in replicas if each.statuses().get("t") == "pass"]
        )
    assert_each_is_told_once(leader, lake, slack)
    assert sum(map(leads, replicas)) == 1
    lines = max(len(each.output.splitlines()) for each in replicas)
    print(f"the longer log has {lines} lines")
    assert lines < 40
