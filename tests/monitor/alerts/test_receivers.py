"""The contract that every receiver passes. A new one adds a line to `WAYS`."""

import logging
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from tablewatch.monitor.alerts.messages import Alert, Message
from tablewatch.monitor.alerts.receivers.failures import Refused, Throttled, Undelivered
from tablewatch.monitor.alerts.receivers.registry import RECEIVERS
from tests.alertmanager import FakeAlertmanager
from tests.endpoints import FakePagerDuty, FakeTeams, FakeWebhook
from tests.rota import START
from tests.slack import HOOK, TOKEN, TRIAGE, FakeSlack
from tests.smtp import FakeSmtp, SmtpImpostor

WAYS = {
    "slack bot": (
        FakeSlack,
        lambda url: {"token": TOKEN, "api_url": f"{url}/api/", "channel": TRIAGE},
    ),
    "slack webhook": (FakeSlack, lambda url: {"webhook_url": url + HOOK}),
    "alertmanager": (FakeAlertmanager, lambda url: {"urls": url.replace("//", f"//me:{TOKEN}@")}),
    "pagerduty": (FakePagerDuty, lambda url: {"routing_key": TOKEN.ljust(32, "0"), "url": url}),
    "webhook": (FakeWebhook, lambda url: {"url": url + HOOK, "secret": TOKEN}),
    "teams": (FakeTeams, lambda url: {"url": url + HOOK}),
    "email": (FakeSmtp, lambda url: {"smtp": url, "password": TOKEN, "from": "a@b", "to": "c@d"}),
}
"""By a name that starts with the type: the service's fake, and the settings for one at a URL."""
SECRETS = TOKEN, HOOK
PAGE = f"<html>{TOKEN} {HOOK}</html>"


class Impostor(BaseHTTPRequestHandler):
    """Gives the server's `answer`, or with none hangs until it is `released`."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.answer is None:
            self.server.released.wait(60)
            return
        status, headers = self.server.answer if self.command == "POST" else (200, {})
        self.send_response(status)
        for header in {"Content-Type": "text/html", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(PAGE.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def impostor(way):
    scheme, handler = ("smtp", SmtpImpostor) if way == "email" else ("http", Impostor)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"{scheme}://127.0.0.1:{server.server_port}"
        server.answer, server.released = None, Event()
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


def receiver_at(way, url):
    return RECEIVERS.parse({"type": way.split()[0], **WAYS[way][1](url)})


def send(receiver, timeout=30):
    message = Message(1, "it", receiver.channels[0], "first", START, alert=Alert("note", "Hello"))
    return receiver.send(message, None, START, timeout)


def watch(rota, receiver, **settings):
    routes = [{"receiver": "it", "continue": True}] if receiver.routed else []
    return rota.watch("orders", receivers={"it": receiver}, routes=routes, **settings)


def test_every_type_is_under_contract():
    assert {way.split()[0] for way in WAYS} == RECEIVERS.paths.keys()


def test_a_message_arrives_once(way):
    with WAYS[way][0]() as service:
        send(receiver_at(way, service.url))
    assert ["Hello" in str(post) for post in service.posts] == [True]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ((200, {}), Undelivered),
        ((302, {"Location": "/elsewhere"}), Undelivered),
        ((403, {}), Refused),
        ((429, {"Retry-After": "7"}), Throttled),
        ((503, {}), Undelivered),
    ],
)
def test_a_wrong_answer_is_no_success_and_leaks_no_secret(way, impostor, caplog, answer, kind):
    caplog.set_level(logging.INFO)
    impostor.answer, receiver = answer, receiver_at(way, impostor.url)
    if way == "email" and kind is Throttled:  # SMTP cannot say how long to wait
        kind = Undelivered
    with pytest.raises(kind) as failure:
        send(receiver)
    assert kind is not Throttled or failure.value.pause(0).seconds >= 7
    assert not any(secret in f"{failure.value} {receiver!r} {caplog.text}" for secret in SECRETS)


def test_a_service_that_hangs_is_given_up_on(way, impostor):
    with pytest.raises(Undelivered, match="no answer"):
        send(receiver_at(way, impostor.url), timeout=0.05)


def test_a_service_that_hangs_holds_up_no_other(way, impostor, rota, slack):
    watch(rota, receiver_at(way, impostor.url), group_wait="0s").report("fail", "orders")
    for _ in range(500):
        if rota.wait("1s", patience=0.02).status.deliveries:
            break
    assert rota.status.deliveries == {("slack", "sent"): 1}
    impostor.released.set()
    rota.alerts.drain(60)


def test_an_outage_and_a_kill_lose_nothing(way, impostor, rota):
    impostor.answer = 503, {}
    watch(rota, receiver_at(way, impostor.url), slack=None).report("fail", "orders").wait(
        "1m", "10s"
    )
    rota.report("pass", "orders").wait("1m", "10s").restart()
    with WAYS[way][0]() as service:
        service.clock = lambda: rota.now.timestamp()
        watch(rota, receiver_at(way, service.url), slack=None).wait("10s")
    assert len(service.posts) == 2
    assert ("resolve" if way == "pagerduty" else "Recovered: orders") in str(service.posts[1])
    assert rota.status.queued_alerts == 0
