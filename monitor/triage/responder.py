"""Who is acting, and when."""

from dataclasses import dataclass
from datetime import datetime

from tablewatch.checks.wording import printable
from tablewatch.monitor.alerts.timeline import Action, ActionKind
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store.database import Store

LONGEST_TEXT = 2_000


@dataclass(frozen=True)
class Responder:
    """A person or a program that acts on a store, at one moment."""

    store: Store
    author: str
    now: datetime

    def action(self, kind: ActionKind, text: str = "") -> Action:
        return Action(kind, self.now, printable(self.author), text)


def checked_text(text: str, what: str) -> str:
    """What someone typed, as one printable line. `what` names it in an error."""
    line = printable(text).strip()
    if not line:
        raise UserError(f"the {what} is empty: write a few words")
    if len(line) > LONGEST_TEXT:
        raise UserError(f"a {what} can have at most {LONGEST_TEXT:,} characters")
    return line
