"""What is particular to PagerDuty, the webhook, email and Teams."""

import hmac
from base64 import b64encode

import pytest

from tablewatch.monitor.alerts.messages import Alert, Message
from tablewatch.monitor.alerts.receivers.failures import Refused, Throttled, Undelivered
from tablewatch.monitor.alerts.receivers.registry import RECEIVERS
from tablewatch.monitor.triage.respond import acknowledge, note
from tests.endpoints import FakePagerDuty, FakeTeams, FakeWebhook
from tests.rota import START
from tests.smtp import FakeSmtp

KEY = "0" * 32
MAIL = {"type": "email", "from": "watch@example.com", "to": "a@example.com, b@example.com"}
HUGE = Alert("fail", "é" * 5_000, ("[x](http://x) 😀" * 200,) * 10, query="SELECT 1" * 100_000)


def send(settings, alert=HUGE):
    message = Message(1, "it", "", "first", START, alert=alert)
    return RECEIVERS.parse(settings).send(message, None, START, 30)


def watch(rota, receiver):
    return rota.watch("orders", "users", slack=None, receivers={"it": receiver})


def test_each_incident_is_one_pagerduty_alert_through_a_restart(rota):
    with FakePagerDuty() as pager:
        watch(rota, {"type": "pagerduty", "routing_key": KEY, "url": f"{pager.url}/v2/enqueue"})
        rota.report("warn", "orders", "users").wait().restart()
        rota.report("fail", "orders").wait().report("pass", "orders").wait()
    assert [state for _, state in pager.alerts] == ["resolve", "trigger"]
    triggers = [event["payload"] for event in pager.posts[:3]]
    assert [each["severity"] for each in triggers] == ["warning", "warning", "critical"]
    assert triggers[0]["summary"] == "orders has a warning: zero_rows: no rows"


def test_pagerduty_hears_of_an_acknowledgement_and_a_later_note_pages_nobody(rota):
    with FakePagerDuty() as pager:
        watch(rota, {"type": "pagerduty", "routing_key": KEY, "url": pager.url})
        rota.report("fail", "orders").wait()
        acknowledge(rota.by("ann"), 1)
        rota.follow_actions()
        rota.wait().report("pass", "orders").wait()
        note(rota.by("ann"), 1, "a late job")
        rota.follow_actions()
        rota.wait()
    assert [each["event_action"] for each in pager.posts] == ["trigger", "acknowledge", "resolve"]
    assert len({each["dedup_key"] for each in pager.posts}) == 1


def test_an_acknowledged_incident_that_gets_worse_pages_again_under_its_key(rota):
    with FakePagerDuty() as pager:
        watch(rota, {"type": "pagerduty", "routing_key": KEY, "url": pager.url})
        rota.report("warn", "orders").wait()
        acknowledge(rota.by("ann"), 1)
        rota.follow_actions()
        rota.wait().report("warn", "orders").wait()
        assert [state for _, state in pager.alerts] == ["acknowledge"]
        rota.restart()
        rota.report("fail", "orders").wait()
        assert [state for _, state in pager.alerts] == ["resolve", "trigger"]
        rota.report("pass", "orders").wait()
    assert [state for _, state in pager.alerts] == ["resolve", "resolve"]
    assert len({key for key, _ in pager.alerts}) == 1
    page = pager.posts[3]
    assert page["payload"]["severity"] == "critical"
    assert "It got worse: severity fail" in page["payload"]["summary"]
    assert page["links"][0]["href"] == "http://status.test/incidents/1"


def test_a_repeated_try_pages_once_and_fits():
    with FakePagerDuty() as pager:
        for _ in range(2):
            send({"type": "pagerduty", "routing_key": KEY, "url": pager.url})
    assert (len(pager.posts), len(pager.alerts)) == (2, 1)


@pytest.mark.parametrize(("secret", "key"), [("plain\n", b"plain"), ("whsec_AAEC", b"\0\1\2")])
def test_a_webhook_is_signed(rota, secret, key):
    with FakeWebhook() as hook:
        watch(rota, {"type": "webhook", "url": hook.url, "secret": secret})
        rota.report("fail", "orders").wait().report("pass", "orders").wait()
    assert [post["type"] for post in hook.posts] == ["incident.opened", "incident.recovered"]
    assert len({post["data"]["key"] for post in hook.posts}) == 1
    assert len({headers["webhook-id"] for headers, _ in hook.requests}) == 2
    for headers, body in hook.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{expected}"


def test_a_teams_card_fits_and_holds_no_markdown():
    with FakeTeams() as teams:
        teams.answer = 200, "1"
        send({"type": "teams", "url": teams.url})
    assert {block["type"] for block in teams.posts[0]["body"]} == {"RichTextBlock"}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Microsoft Teams endpoint returned HTTP error 429 with ContextId 1", Throttled),
        ("Summary or Text is required.", Refused),
    ],
)
def test_teams_can_fail_with_a_200(text, kind):
    with FakeTeams() as teams, pytest.raises(kind):
        teams.answer = 200, text
        send({"type": "teams", "url": teams.url})


def test_a_route_to_teams_and_a_channel_reaches_both(rota, slack):
    with FakeTeams() as teams:
        receivers = {"ads": {"type": "teams", "url": teams.url}}
        rota.watch("orders", receivers=receivers, routes=[{"receiver": "ads", "channel": "#ads"}])
        rota.report("fail", "orders").wait()
    assert (len(teams.posts), len(slack.posts)) == (1, 1)


def test_mail_waits_for_a_recipient_who_is_put_off_but_not_for_an_unknown_one(caplog):
    with FakeSmtp() as server:
        server.replies = {"b@example.com": "451 greylisted"}
        with pytest.raises(Undelivered, match="451"):
            send(MAIL | {"smtp": server.url})
        assert not server.posts
        server.replies = {"b@example.com": "550 no such user"}
        send(MAIL | {"smtp": server.url})
    assert len(server.posts) == 1
    assert "rejects b@example.com" in caplog.text


def test_a_title_adds_no_header():
    with FakeSmtp() as server:
        send(MAIL | {"smtp": server.url}, Alert("fail", "t\r\nBcc: x@example.com"))
    assert server.posts[0]["Bcc"] is None


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (MAIL | {"smtp": "mail.example.com"}, "must be like smtps://"),
        (MAIL | {"smtp": "smtp://me:pa/ss@host"}, "must be like smtps://"),
        (MAIL | {"smtp": "smtp://host", "to": "data"}, "not an email address"),
        ({"type": "webhook", "url": "http://host", "secret": "whsec_!"}, "base64"),
        ({"type": "webhook", "url": "http://host", "secret": ""}, "must not be empty"),
        ({"type": "pagerduty", "routing_key": " "}, "integration key"),
    ],
)
def test_a_bad_setting_is_explained(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        RECEIVERS.parse(settings)
