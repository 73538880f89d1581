"""What a check concludes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from tablewatch.checks.periods import END


class Status(StrEnum):
    """A check's outcome. The members run from the most to the least urgent."""

    FAIL = "fail"
    ERROR = "error"
    WARN = "warn"
    PASS = "pass"
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def well(self) -> bool:
        """There is nothing to report."""
        return self in (Status.PASS, Status.SKIPPED)


_RANKS = {status: rank for rank, status in enumerate(Status)}


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_RANKS.__getitem__, default=Status.SKIPPED)


@dataclass(frozen=True, slots=True)
class Verdict:
    """A check's judgement, before its severity is applied."""

    status: Status
    message: str
    value: float | None = None
    partitions: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    surplus: Mapping[str, int] | None = None
    """By partition at fault, how many rows a repair may remove. Their going is no loss."""
    holds_until: datetime = END
    """When it may change though neither the rows nor the due partitions have."""


@dataclass(frozen=True, slots=True)
class Result:
    """One check's outcome on one table, as users see it."""

    source: str
    table: str
    check: str
    type: str
    status: Status
    value: int | float | None
    partitions: tuple[str, ...]
    message: str
    details: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


NOTHING_DUE = Verdict(Status.SKIPPED, "no partition is due yet")
