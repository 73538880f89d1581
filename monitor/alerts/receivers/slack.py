"""Slack, as a bot or through webhooks."""

import logging
import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from tablewatch.checks.fields import Text, secret_like
from tablewatch.monitor.alerts.messages import TRIAGE, Message, Receipt
from tablewatch.monitor.alerts.receivers import failures
from tablewatch.monitor.alerts.receivers.failures import Refused, Throttled, Undelivered
from tablewatch.monitor.alerts.receivers.receiver import Receiver, SecretUrl, Url
from tablewatch.monitor.alerts.receivers.slack_blocks import buttons, payload

_LOOKUP_SECONDS, _LOOKUP_KEPT = 5, timedelta(hours=1)
_WEBHOOK_OK = re.compile(r'\s*(ok\s*$|\{.*"ok": ?true)', re.DOTALL)
_TRANSIENT = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_THROTTLED = {"ratelimited", "rate_limited"}
_BAD_LAYOUT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_THREAD_IS_SHUT = {
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive"),
    *("thread_not_found", "cannot_reply_to_message"),
    *("restricted_action_thread_locked", "restricted_action_non_threadable_channel"),
    *("message_not_found", "cant_update_message", "edit_window_closed"),
}
_REMEDIES = {
    "invalid_auth": 'check the "token"',
    "token_revoked": 'reinstall the app, and replace the "token"',
    "channel_not_found": "check the channel's name, and invite the app if it is private",
    "not_in_channel": "invite the app to the channel",
    "is_archived": "name another channel",
    "channel_is_archived": "make a webhook for another channel",
    "missing_scope": "give the app the chat:write scope",
    "no_service": "the webhook is gone: make a new one",
    "invalid_token": "check the webhook's URL",
}


_Token = Annotated[
    SecretStr, secret_like("[!-~]+", "must be a token, such as xoxb-... or xapp-...")
]


class _Rejected(Refused):
    """A refusal that comes with one of Slack's error codes."""

    def __init__(self, code: str) -> None:
        super().__init__(f"{code}: {_REMEDIES[code]}" if code in _REMEDIES else code)
        self.code = code


class Slack(Receiver):
    """A Slack workspace. Its receipt is the ids of a channel and a message; a webhook has none."""

    type: Literal["slack"] = "slack"
    token: _Token | None = None
    app_token: _Token | None = None
    """Turns the buttons on. The leader hears of clicks over Socket Mode."""
    webhook_url: SecretUrl | None = None
    webhooks: dict[Text, SecretUrl] = Field(default_factory=dict)
    """For the channels that routes name, since a webhook posts to only one."""
    api_url: Url = "https://slack.com/api/"
    channel: Text = TRIAGE

    chat = named_channels = True
    # Slack takes about a message a second, and ticks are not exactly a second apart.
    pace = timedelta(seconds=0.9)

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if (self.token is None) == (self.webhook_url is None):
            raise ValueError('set either "token" or "webhook_url"')
        if self.token and "channel" not in self.model_fields_set:
            raise ValueError('a "token" needs a "channel", in quotes')
        if self.app_token and not self.token:
            raise ValueError('an "app_token" needs a "token": a webhook cannot have buttons')
        if self.token and self.webhooks:
            raise ValueError('a "token" reaches every channel: remove "webhooks"')
        return self

    @property
    def channels(self) -> list[str]:
        return [self.channel]

    def reaches(self, channel: str) -> bool:
        return bool(self.token) or channel in (self.channel, *self.webhooks)

    def wants(self, message: Message, first: Receipt | None) -> bool:
        return message.kind != "edit" or bool(self.token and first)

    def send(
        self, message: Message, first: Receipt | None, now: datetime, timeout: float
    ) -> Receipt | None:
        assert message.alert is not None
        body = payload(message.alert, self._mentions(message.alert.owners, now))
        if self.app_token and message.thread and message.kind != "reply":
            body["blocks"] += buttons(message.alert, message.thread)
        post = body | {"channel": message.channel, "unfurl_links": False}
        if self.token and first:
            channel, ts = first
            try:
                if message.kind == "edit":
                    edit = body | {"channel": channel, "ts": ts}
                    return self._write("chat.update", edit, timeout)
                reply = {"channel": channel, "thread_ts": ts, "reply_broadcast": message.alert.loud}
                return self._write("chat.postMessage", post | reply, timeout)
            except _Rejected as rejected:
                if rejected.code not in _THREAD_IS_SHUT:
                    raise
            if message.kind == "edit":  # a reply has told the news already
                return None
        return self._write("chat.postMessage", post, timeout)

    def _write(self, method: str, body: dict[str, Any], timeout: float) -> Receipt | None:
        try:
            if not self.token:
                self._call_webhook(body, timeout)
                return None
            answer = self.call(method, timeout, json=body)
        except _Rejected as rejected:
            # One message that Slack dislikes must not hold up its channel for good.
            if rejected.code in _BAD_LAYOUT and body["blocks"]:
                return self._write(method, body | {"blocks": []}, timeout)
            raise
        return (answer["channel"], answer["ts"]) if "ts" in answer and "channel" in answer else None

    def call(self, method: str, timeout: float, **arguments: Any) -> dict[str, Any]:
        """Calls the Web API as the bot."""
        from slack_sdk import WebClient

        assert self.token is not None
        client = WebClient(self.token.get_secret_value(), self.api_url, **client_options(timeout))
        try:
            return dict(client.api_call(method, **arguments).data)  # type: ignore[arg-type]
        except Exception as error:
            failure = explain(error)
        if isinstance(failure, Throttled):
            failure.shared = True  # a method's limit is the workspace's
        raise failure

    def _call_webhook(self, body: dict[str, Any], timeout: float) -> None:
        from slack_sdk import WebhookClient

        url = ({self.channel: self.webhook_url} | self.webhooks).get(body["channel"])
        if url is None:
            raise Refused("no webhook is set for this channel")
        try:
            client = WebhookClient(url.get_secret_value(), **client_options(timeout))
            response = client.send_dict({key: body[key] for key in body if key != "channel"})
        except Exception as error:
            raise failures.unreachable(error) from None
        if response.status_code >= 300:
            raise _failure(response.status_code, response.headers, response.body)
        # Slack redirects a malformed URL to a page of its manual, which answers with a 200.
        if not _WEBHOOK_OK.match(response.body):
            raise Refused("the answer was not Slack's: check the webhook's URL")

    @cached_property
    def _users(self) -> dict[str, tuple[str | None, datetime]]:
        """By email address: Slack's id, and when to look it up again, since people join."""
        return {}

    def _mentions(self, owners: tuple[str, ...], now: datetime) -> dict[str, str]:
        """An owner who cannot be looked up is named in plain text."""
        users = self._users
        for owner in owners if self.token else ():
            if "@" in owner[1:] and (owner not in users or users[owner][1] <= now):
                try:
                    found = self.call(
                        "users.lookupByEmail", _LOOKUP_SECONDS, params={"email": owner}
                    )
                except Refused:
                    found = {}
                except Undelivered:
                    break
                users[owner] = found.get("user", {}).get("id"), now + _LOOKUP_KEPT
        return {owner: id for owner in owners if owner in users and (id := users[owner][0])}


def client_options(timeout: float) -> dict[str, Any]:
    """The outbox does the retrying. The library's log can quote a URL, so it goes nowhere."""
    mute = logging.Logger("slack", logging.CRITICAL + 1)
    return {"timeout": timeout, "retry_handlers": [], "logger": mute}


def explain(error: Exception) -> Undelivered:
    """What an error from the library's Web API client means."""
    from slack_sdk.errors import SlackApiError

    if not isinstance(error, SlackApiError):
        return failures.unreachable(error)
    response = error.response
    code = response.data.get("error") if isinstance(response.data, dict) else ""
    return _failure(response.status_code, response.headers, str(code))


def _failure(status: int, headers: dict[str, str], code: str) -> Undelivered:
    """Only an error code is repeated: a proxy's error page may quote the URL."""
    code = code if re.fullmatch(r"[a-z_]{1,60}", code) else ""
    failure = failures.failure_of(429 if code in _THROTTLED else status, headers)
    if not isinstance(failure, Refused):
        return failure
    if code in _TRANSIENT or (status == 200 and not code):
        return Undelivered(code or "the answer was not Slack's")
    return _Rejected(code) if code else failure
