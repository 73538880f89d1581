"""Email, through an SMTP server."""

import logging
import re
import smtplib
import ssl
from contextlib import closing, suppress
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, SecretStr

from tablewatch.checks.fields import CommaListed
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.messages import Alert, Message, Receipt
from tablewatch.monitor.alerts.receivers.failures import Refused, Undelivered, unreachable
from tablewatch.monitor.alerts.receivers.keys import message_key, thread_key
from tablewatch.monitor.alerts.receivers.receiver import Receiver

log = logging.getLogger(__name__)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LONGEST_SUBJECT = 200
_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"


def _server(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    with suppress(ValueError):  # its message would quote a password that it took for the port
        parts = urlsplit(text)
        if parts.scheme in ("smtp", "smtps") and parts.hostname and parts.port != 0:
            return SecretStr(text)
    raise ValueError("must be like smtps://user:password@host:465, or the same with smtp://")


def _mailbox(text: str) -> str:
    named = rf"[^<>@,]*<(?a:{_ADDRESS})>"
    if not text.isprintable() or not re.fullmatch(rf"(?a:{_ADDRESS})|{named}", text):
        raise ValueError(f'"{text}" is not an email address')
    return text


Mailbox = Annotated[str, AfterValidator(_mailbox)]
"""An address, alone or as in "Data team <data@example.com>"."""


class Email(Receiver):
    """A list of addresses. Its receipt is the key and the subject of a thread's first mail."""

    type: Literal["email"] = "email"
    smtp: Annotated[SecretStr, AfterValidator(_server)]
    password: SecretStr | None = None
    """In place of one in the URL, where it would have to be percent-encoded."""
    starttls: bool = True
    sender: Mailbox = Field(alias="from")
    to: Annotated[tuple[Mailbox, ...], Field(min_length=1), CommaListed]

    def send(
        self, message: Message, first: Receipt | None, now: datetime, timeout: float
    ) -> Receipt:
        assert message.alert is not None
        subject = first[1] if first else cut(message.alert.title, _LONGEST_SUBJECT)
        mail = self._compose(message, first, subject)
        try:
            with closing(self._connect(timeout)) as server:
                self._log_in(server)
                self._submit(server, mail)
                with suppress(OSError):  # the server has the mail, and must not get it again
                    server.quit()
        except smtplib.SMTPResponseException as error:
            raise _failure(error.smtp_code) from None
        except ssl.SSLCertVerificationError:
            raise Refused("the server's certificate is not trusted: see SSL_CERT_FILE") from None
        except OSError as error:
            raise unreachable(error) from None
        return thread_key(message, first), subject

    def _compose(self, message: Message, first: Receipt | None, subject: str) -> EmailMessage:
        assert message.alert is not None
        mail = EmailMessage(SMTP.clone(cte_type="7bit"))
        mail["From"], mail["To"] = self.sender, ", ".join(self.to)
        mail["Date"] = message.queued_at
        mail["Message-ID"] = f"<{message_key(message)}@tablewatch>"
        mail["Auto-Submitted"] = "auto-generated"
        # Some mail programs start a new thread if the subject changes.
        mail["Subject"] = f"Re: {subject}" if first else subject
        if first:
            mail["In-Reply-To"] = mail["References"] = f"<{first[0]}@tablewatch>"
        mail.set_content(_text(message.alert))
        return mail

    def _connect(self, timeout: float) -> smtplib.SMTP:
        url = urlsplit(self.smtp.get_secret_value())
        host, port = url.hostname or "", url.port or 0
        if url.scheme == "smtps":
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(host, port, timeout=timeout, context=context)
        return smtplib.SMTP(host, port, timeout=timeout)

    def _log_in(self, server: smtplib.SMTP) -> None:
        url = urlsplit(self.smtp.get_secret_value())
        server.ehlo_or_helo_if_needed()
        if url.scheme == "smtp" and self.starttls and server.has_extn("starttls"):
            server.starttls(context=ssl.create_default_context())
            server.ehlo_or_helo_if_needed()
        password = self.password.get_secret_value() if self.password else None
        password = password or unquote(url.password or "")
        if not password:
            return
        if not isinstance(server.sock, ssl.SSLSocket) and url.hostname not in _LOOPBACK:
            raise Refused("the password would go unencrypted: use smtps://, or STARTTLS")
        if not server.has_extn("auth"):
            raise Refused("the server takes no password: remove it")
        if not password.isascii():
            raise Refused("the password must be ASCII")
        server.login(unquote(url.username or _address(self.sender)), password.strip())

    def _submit(self, server: smtplib.SMTP, mail: EmailMessage) -> None:
        """Waits for a recipient who is put off, and goes on without one who does not exist."""
        _expect_ok(server.mail(_address(self.sender))[0])
        codes = {each: server.rcpt(_address(each))[0] for each in self.to}
        rejected = [each for each, code in codes.items() if code >= 500]
        if len(rejected) == len(codes):
            raise Refused(f'SMTP {max(codes.values())} for every address: check "to" and the login')
        for each in codes.keys() - rejected:
            _expect_ok(codes[each])
        _expect_ok(server.data(mail.as_bytes())[0])
        for each in rejected:
            log.error("the mail server rejects %s (SMTP %d), who gets no alert", each, codes[each])


def _address(mailbox: str) -> str:
    return mailbox.rpartition("<")[2].removesuffix(">")


def _expect_ok(code: int) -> None:
    if not 250 <= code <= 252:
        raise _failure(code)


def _failure(code: int) -> Undelivered:
    """Only the code is repeated: the server's words may quote what it was sent."""
    if code in (530, 534, 535):
        return Refused(f"SMTP {code}: check the user and the password")
    return (Refused if code >= 500 else Undelivered)(f"SMTP {code}")


def _text(alert: Alert) -> str:
    facts = [*alert.facts, ("Owners", ", ".join(alert.owners)), *alert.links]
    paragraphs = (
        alert.title,
        "\n".join(alert.lines),
        "\n".join(f"{name}: {value}" for name, value in facts if value),
        alert.query,
    )
    return "\n\n".join(filter(None, paragraphs))
