"""Reads the rows of a `ts,count` file, as spreadsheets in any locale write them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from dateutil.parser import parse

from tablewatch.monitor.model.errors import UserError

MAX_PERIODS = 50_000
MAX_BYTES = 16 * 2**20
_LONGEST_CELL = 60
_YEAR_LAST = re.compile(r"\b(\d\d?)[-/.] ?(\d\d?)[-/.] ?\d{2,4}\b")
_UNKNOWN = re.compile(r"(?i)|#?n[/.]?a\.?|nan|null|none|\\N|[-\u2013\u2014]+")
_SUMMARY = re.compile(r"(?i)\b((sub)?totals?|sum|average)\b")


class CountRow(NamedTuple):
    """One period in the file."""

    start: datetime
    rows: int | None
    where: str
    """The file and the line, for messages."""


def read_rows(path: Path) -> Iterator[CountRow]:
    lines = _lines(path)
    header_line, delimiter, names = _header(path, lines)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    ts, count, cells = names.index("ts"), names.index("count"), {}
    try:
        for record in reader:
            where = f"{path}:{header_line + reader.line_num}"
            label = record[ts] if ts < len(record) else ""
            if not "".join(record).strip() or _SUMMARY.search(label or " ".join(record)):
                continue
            if len(record) <= max(ts, count) or "".join(record[len(names) :]).strip():
                raise UserError(
                    f"{where}: {len(record)} fields where the header has {len(names)}; "
                    f"give each column a field, and quote any that holds {delimiter!r}"
                )
            cells[where] = label.strip()[:_LONGEST_CELL], record[count].strip()[:_LONGEST_CELL]
    except csv.Error as error:
        raise UserError(f"{path}:{header_line + reader.line_num}: {error}") from None
    day_first = _is_day_first([text for text, _ in cells.values()])
    marks = _thousands_marks([text for _, text in cells.values()], delimiter)
    for where, (start, rows) in cells.items():
        yield CountRow(_start(start, day_first, where), _count(rows, marks, where), where)


def _lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES or max(data.count(b"\r"), data.count(b"\n")) > 2 * MAX_PERIODS:
        raise UserError(f"{path}: past the limit of 16 MiB or {MAX_PERIODS:,} rows; shorten it")
    # Times and counts are ASCII, so a byte of another encoding is in a column that is not read.
    return data.decode("utf-8-sig", errors="replace").splitlines()


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. A title may stand above it."""
    for number, line in enumerate(lines[:100], 1):
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                cells = next(csv.reader([line.lower()], delimiter=delimiter, skipinitialspace=True))
                names = [name.strip() for name in cells]
                if names.count("ts") == names.count("count") == 1:
                    return number, delimiter, names
    raise UserError(
        f"{path}: a header must name the columns ts and count, separated by a comma, a semicolon,"
        " a tab or |, in UTF-8 and not UTF-16"
    )


def _is_day_first(times: list[str]) -> bool | None:
    """A day past the 12th shows the order of all the dates. None if that is not certain."""
    dates = [found for text in times if (found := _YEAR_LAST.search(text))]
    day_first = any(int(found[1]) > 12 for found in dates)
    month_first = any(int(found[2]) > 12 for found in dates)
    return None if day_first == month_first else day_first


def _start(text: str, day_first: bool | None, where: str) -> datetime:
    year_last, problem = _YEAR_LAST.search(text), "could have the day or the month first"
    if not year_last or day_first is not None:
        problem = "is not a date or time since 1900"
        plain = re.sub(r" UTC$|(UTC|GMT)(?=[+-])", "", text)  # dateutil puts GMT+2 in the west
        with suppress(ValueError, ArithmeticError):
            start = parse(plain, default=datetime.min, dayfirst=bool(year_last and day_first))
            if 1900 <= start.year < 9000:
                return start
    raise UserError(f"{where}: ts {text!r} {problem}; write it as 2024-01-22 or 2024-01-22T13:00")


def _thousands_marks(counts: list[str], delimiter: str) -> str:
    """Counts are whole, so `1,201` shows what the comma is. `1,000` alone could be one."""
    if delimiter == ",":
        return ","
    telling = re.compile(r"\d[.,](?!000)\d{3}$|[.,]\d{3}[.,]")
    return ",." if any(map(telling.search, counts)) else ""


def _count(text: str, marks: str, where: str) -> int | None:
    if _UNKNOWN.fullmatch(text):
        return None
    grouped = re.fullmatch(rf"[1-9]\d?\d?([\s'\u2019{marks}])\d{{3}}(\1\d{{3}})*([.,]00?)?", text)
    plain = re.sub(r"\D(?=\d{3})", "", text) if grouped else text
    if re.fullmatch(r"\d+([.,]00?)?|\d([.,]\d+)?[Ee]\+?\d\d?", plain):
        number = Decimal(plain.replace(",", "."))
        if number < 10**18 and number == int(number):
            return int(number)
    raise UserError(
        f"{where}: count {text!r} is not a number of rows, or has two readings; "
        "write digits alone, or leave it blank if it is unknown"
    )
