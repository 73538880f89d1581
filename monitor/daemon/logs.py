"""The daemon's log: text, or one JSON object to a line."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache

from tablewatch.checks.wording import iso, printable
from tablewatch.monitor.daemon import systemd
from tablewatch.monitor.model.errors import SourceError, UserError, bug_report

log = logging.getLogger("tablewatch")
_REPEAT_SECONDS = 300
_CHATTY = ("urllib3", "slack_sdk", "waitress.queue", "sqlglot")  # the first two log secret URLs
_JOURNAL_PRIORITIES = {"critical": "<2>", "error": "<3>", "warning": "<4>"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, for_journal: bool) -> None:
        super().__init__()
        self._as_json, self._for_journal = as_json, for_journal

    def format(self, record: logging.LogRecord) -> str:
        at, level = iso(datetime.fromtimestamp(record.created, UTC)), record.levelname.lower()
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += f": {bug_report(record.exc_info[1])}"
        if self._as_json:
            fields = getattr(record, "fields", {})
            line = json.dumps({"time": at, "level": level, "message": message, **fields})
        else:
            line = f"{level:<7} {printable(message)}"
        if self._for_journal:  # it stamps each line itself, and takes the priority off its start
            return _JOURNAL_PRIORITIES.get(level, "") + line
        return line if self._as_json else f"{at} {line}"


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json", systemd.journal_reads_stderr()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def log_errors(doing: str) -> Iterator[None]:
    """Logs an error instead of letting it end a thread."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, UserError | SourceError) else bug_report(error)
        _log_once(doing, cause, time.monotonic() // _REPEAT_SECONDS)


@lru_cache(maxsize=256)
def _log_once(doing: str, cause: str, period: float) -> None:
    """What is tried every second would otherwise fill the log while the store is down."""
    log.error("could not %s: %s", doing, cause)
