"""How numbers, times and lists read in messages."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def moment(at: datetime) -> str:
    """A time for people to read, where `iso` is for programs too."""
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(length: timedelta) -> str:
    """The two largest units: "1d 12h", "30m"."""
    seconds = round(length.total_seconds())
    amounts: list[tuple[int, str]] = []
    for unit, size in _UNITS:
        amount, seconds = divmod(seconds, size)
        if amount or amounts:
            amounts.append((amount, unit))
    return " ".join(f"{amount}{unit}" for amount, unit in amounts[:2] if amount) or "0s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(ratio: float) -> str:
    return f"{ratio * 100:,.0f}%" if ratio >= 1 else f"{ratio * 100:.3g}%"


def size(number: float) -> str:
    """A number of bytes, in the binary units that BigQuery bills in."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if number < 1024:
            return f"{number:.4g} {unit}"
        number /= 1024
    return f"{number:,.2f} TiB"


def listing(items: Sequence[str], most: int = 4, first: bool = False) -> str:
    """Names the `first` few items, or the last, since lists of partitions end with the newest."""
    if len(items) > most:
        named = items[: most - 1] if first else items[1 - most :]
        return f"{', '.join(named)} and {len(items) - most + 1:,} more"
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Text to append to an error about `word`; empty if no choice is close."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), folded, n=1)
    return f' (did you mean "{folded[close[0]]}"?)' if close else ""


def bounds(low: float | str | None, high: float | str | None) -> str:
    """A range that is open on at most one side: "at least 1,000"."""
    lowest, highest = _bound(low), _bound(high)
    if low is None or high is None:
        return f"at most {highest}" if low is None else f"at least {lowest}"
    return f"exactly {lowest}" if low == high else f"{lowest} to {highest}"


def beyond(low: float | str | None, high: float | str | None) -> str:
    """What lies outside such a range: "below 1,000"."""
    if low is None or high is None:
        return f"above {_bound(high)}" if low is None else f"below {_bound(low)}"
    return f"not {_bound(low)}" if low == high else f"outside {bounds(low, high)}"


def _bound(end: float | str | None) -> str:
    return f"{end:,}" if isinstance(end, int | float) else str(end)


def key_name(columns: Sequence[str]) -> str:
    """Such as "id", or "(shop, id)"."""
    return columns[0] if len(columns) == 1 else f"({', '.join(columns)})"


def allowance(ratio: float, allowed: float) -> str:
    """The end of a message about rows at fault."""
    if not allowed:
        return "; expected none"
    return f" ({percent(ratio)}); expected at most {percent(allowed)}"


def printable(text: str) -> str:
    """Text from a source must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def cut(text: str, most: int) -> str:
    """One printable line of at most `most` characters."""
    return printable(text if len(text) <= most else text[: most - 1] + "…")


def category(value: str) -> str:
    """A column's value, in quotes if it is blank or has blanks at an end."""
    shown = printable(value)
    return shown if shown and shown == shown.strip() else f'"{shown}"'
