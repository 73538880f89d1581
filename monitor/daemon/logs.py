"""The daemon's log: text, or one JSON object to a line."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from checks.wording import iso, printable
from monitor.errors import SourceError, UserError, bug_report

log = logging.getLogger("tablewatch")
_OURS = ("tablewatch", "monitor")
_CHATTY = ("urllib3", "slack_sdk", "waitress.queue", "sqlglot")  # the first two log secret URLs


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = iso(datetime.fromtimestamp(record.created, UTC)), record.levelname.lower()
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += f": {bug_report(record.exc_info[1])}"
        if self._as_json:
            fields = getattr(record, "fields", {})
            return json.dumps({"time": time, "level": level, "message": message, **fields})
        return f"{time} {level:<7} {printable(message)}"


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(logging.INFO)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def survived(doing: str) -> Iterator[None]:
    """Logs an error instead of letting it end a thread."""
    try:
        yield
    except (UserError, SourceError) as error:
        log.error("could not %s: %s", doing, error)
    except Exception:
        log.exception("could not %s", doing)
