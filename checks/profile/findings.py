"""Boils down all that strayed in a partition to its faults: one finding for each."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log10
from typing import Any

from tablewatch.checks.check import AcceptedFinding
from tablewatch.checks.profile.history import Track
from tablewatch.checks.profile.signals import Metric
from tablewatch.checks.profile.summaries import TextCells

_ORDER = list(Metric)
_ABOUT = 1.35
"""Two shares of rows are taken for the same rows if they are within this factor."""


@dataclass(eq=False)
class Finding:
    """A metric that left its range in one partition."""

    track: Track
    period: int
    """Among the judged ones."""
    replaced_by: "Finding | None" = None
    """For a value that vanished: a new one, with about as many rows."""
    also: list[str] = field(default_factory=list)
    """Other columns that the same fault moved."""

    def __post_init__(self) -> None:
        track, place = self.track, (self.track.row, self.period)
        self.column, self.metric = track.signal.column, track.signal.metric
        self.partition = track.labels[self.period]
        self.value = float(track.values[self.period])
        self.expected = float(track.learned.expected[place])
        self.low = float(track.learned.usual_low[place])
        self.high = float(track.learned.usual_high[place])
        self.reach = self._reach()
        """About what share of the rows it takes to move the column so far."""

    @property
    def is_new(self) -> bool:
        """It is of a value that the column seldom or never had."""
        return self.metric is Metric.SHARE and self.expected < self.value / 20

    @property
    def is_gone(self) -> bool:
        return self.metric is Metric.SHARE and self.value < self.expected / 20

    @property
    def is_stuck(self) -> bool:
        return self.metric in (Metric.STUCK, Metric.SHARE) and self.value == 1

    @property
    def text(self) -> TextCells:
        return TextCells(*self.track.cells.judged[self.period])

    @property
    def distance(self) -> float:
        """From the expected value, on the metric's own scale."""
        return self.track.distance(self.value, self.expected)

    def _reach(self) -> float:
        smaller, larger = sorted((self.value, self.expected))
        if self.is_stuck or self.metric is Metric.STUCK:
            return 1
        if self.metric in (Metric.MAGNITUDE, Metric.LENGTH):
            return 1 - smaller / larger
        return larger - smaller

    def explains(self, other: "Finding") -> bool:
        """Whether a finding in another column is likely to be of the same fault."""
        if other.reach > self.reach * _ABOUT:
            return False
        is_rewritten = self.is_new or self.replaced_by or self.reach > 0.75
        if self.metric is Metric.SHARE and not is_rewritten:
            return not other.is_new  # rows came or went, which moves every column but adds no value
        alike = self.metric is other.metric or {self.metric, other.metric} <= _OF_WORDING
        return alike and other.reach * _ABOUT >= self.reach

    def is_about(self, column: str) -> bool:
        return column.casefold() in map(str.casefold, (self.column, *self.also))

    def is_repeated_by(self, other: "Finding") -> bool:
        """Whether a finding in another partition shows the same change, and no further one."""
        if other.track is self.track:
            return self.track.distance(self.value, other.value) < self.distance / 2
        # Where one change moves several columns, another may speak for it on another day.
        is_alike = other.metric is self.metric and self.metric is not Metric.SHARE
        return other.is_about(self.column) and is_alike

    def as_json(self) -> dict[str, Any]:
        numbers = {"value": self.value, "low": self.low, "high": self.high}
        if self.metric is Metric.MAGNITUDE and not self.track.shows_sizes:
            numbers = {name: number / self.expected for name, number in numbers.items()}
        return {
            "partition": self.partition,
            "column": self.column,
            "metric": self.metric.value,
            "segment": self.track.segment,
            **{name: float(f"{number:.4g}") for name, number in numbers.items()},
            **({"factor": self.factor} if self.metric is Metric.MAGNITUDE else {}),
            **({"also": self.also} if self.also else {}),
        }

    @property
    def factor(self) -> float:
        """The value over the usual one. If a common change of unit is as good a fit, it is that."""
        factor = self.value / self.expected
        if self.track.signal.is_rough:  # it may be out by 3, and most changes of unit are near 100
            powers = [power for power in (0.01, 100) if 1 / 4 < factor / power < 4]
            return powers[0] if powers else 10.0 ** round(log10(factor))
        slack = max(1.1, self.high / self.low)
        units = (each for unit in (10, 60, 100, 1e3, 3600, 1e6) for each in (unit, 1 / unit))
        unit = min(units, key=lambda unit: max(unit / factor, factor / unit))
        return unit if 1 / slack < unit / factor < slack else float(f"{factor:.2g}")


_OF_WORDING = {Metric.UPPER_CASE, Metric.LOWER_CASE, Metric.SHARE, Metric.LENGTH}


def findings(strays: Iterable[tuple[Track, int]]) -> list[Finding]:
    """Those of one partition together, oldest partition first, and its likeliest cause first."""
    by_period: dict[int, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for track, period in strays:
        by_period[period][track.signal.column].append(Finding(track, period))
    return [
        finding
        for period in sorted(by_period)
        for finding in _faults(map(_plainest, by_period[period].values()))
    ]


def unaccepted(
    found: list[Finding], accepted: Iterable[AcceptedFinding], within: int
) -> list[Finding]:
    """Leaves out each accepted finding, and its repeats `within` so many periods of it.

    After that, the series model has taken the new level itself.
    """
    for column, partition in accepted:
        until = (each for each in reversed(found) if each.partition <= partition)
        if normal := next((each for each in until if each.is_about(column)), None):
            near = (each for each in found if abs(each.period - normal.period) <= within)
            repeats = set(filter(normal.is_repeated_by, near))
            found = [each for each in found if each not in repeats]
    return found


def _plainest(moved: list[Finding]) -> Finding:
    """The finding that best says what happened to one column."""
    shares = [each for each in moved if each.metric is Metric.SHARE]
    others = [each for each in moved if each.metric is not Metric.SHARE]
    value = _plainest_value(shares) if shares else None
    candidates = [value, *others] if value else others
    reach = max(each.reach for each in candidates)

    def place(finding: Finding) -> tuple[float, bool]:
        # A change of case brings many new values. A single one changes case in passing.
        is_placeholder = finding is value and sum(each.is_new for each in shares) == 1
        order = _ORDER.index(Metric.STUCK if is_placeholder else finding.metric)
        return order, finding.value < finding.expected

    best = min((each for each in candidates if each.reach >= reach / 2), key=place)
    best.reach = reach
    return best


def _plainest_value(shares: list[Finding]) -> Finding:
    """The one to speak for all the values of a column whose shares moved."""
    risen = [each for each in shares if each.value > each.expected]
    fallen = [each for each in shares if each.value < each.expected]
    new, gone = [each for each in risen if each.is_new], [each for each in fallen if each.is_gone]
    best = max(shares, key=lambda each: (each.is_stuck, each.is_new, each.is_gone, each.distance))
    if best.is_stuck and len(gone) == 1 and gone[0].expected < 0.55:
        best = gone[0]  # of two values, the lesser one went
    elif len(new) == len(gone) == 1 and not best.is_stuck and best.reach < gone[0].reach * 2:
        best, gone[0].replaced_by = gone[0], best
    best.reach = max(sum(each.reach for each in side) for side in (risen, fallen))
    return best


def _faults(columns: Iterable[Finding]) -> list[Finding]:
    """One partition's findings, less those that another explains."""
    faults: list[Finding] = []
    for finding in sorted(columns, key=_likelihood, reverse=True):
        if cause := next((fault for fault in faults if fault.explains(finding)), None):
            cause.also.append(finding.column)
        else:
            faults.append(finding)
    return faults


def _likelihood(finding: Finding) -> float:
    """A cause touches at least as many rows as its effects, and most plainly if it is a value."""
    plainness = 1 + 0.15 * (finding.metric is Metric.SHARE) + 0.15 * finding.is_gone
    return finding.reach * plainness
