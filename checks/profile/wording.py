"""How findings and metrics read."""

from tablewatch.checks.profile.findings import Finding
from tablewatch.checks.profile.history import Track
from tablewatch.checks.profile.signals import Metric
from tablewatch.checks.wording import listing, printable

_STATES = {
    Metric.NULLS: "is NULL",
    Metric.BLANKS: "is blank",
    Metric.ZEROS: "is 0",
    Metric.MINUS_ONES: "is -1",
    Metric.NEGATIVES: "is negative",
    Metric.UPPER_CASE: "has upper-case letters",
    Metric.LOWER_CASE: "has lower-case letters",
}
_TITLES = {
    Metric.MAGNITUDE: "typical size",
    Metric.LENGTH: "mean length",
    Metric.STUCK: "is stuck",
    **_STATES,
}


def title(track: Track) -> str:
    """What a track follows, in a few words."""
    if track.signal.metric is not Metric.SHARE:
        return _TITLES[track.signal.metric]
    return f"is {printable(track.segment)}" if track.segment else "is an unnamed value"


def amount(metric: Metric, value: float) -> str:
    return _number(value) if metric in (Metric.MAGNITUDE, Metric.LENGTH) else _percent(value)


def between(metric: Metric, low: float, high: float) -> str:
    least, most = amount(metric, low), amount(metric, high)
    return least if least == most else f"{least} to {most}"


def describe(finding: Finding, place: str) -> str:
    """One sentence. `place` says where: " in 2026-06-30"."""
    also = f"; {listing(finding.also[::-1])} moved with it" if finding.also else ""
    return printable(_sentence(finding, place) + also)


def _sentence(finding: Finding, place: str) -> str:
    column, metric = finding.column, finding.metric
    if metric is Metric.SHARE:
        return _about_a_value(finding, place)
    if metric is Metric.STUCK:
        if finding.is_stuck:
            return f"{column} is stuck on one value{place}; it usually varies"
        return f"{column} varies{place}; it usually has one value"
    if metric is Metric.MAGNITUDE:
        factor = finding.factor
        size = f"{_number(factor)} times" if factor > 0.1 else f"1/{_number(1 / factor)} of"
        sizes = f"typically {_number(finding.value)}; usually {_usual(finding)}"
        shown = f" ({sizes})" if finding.track.shows_sizes else ""
        return f"{column} is about {size} its usual size{place}{shown}"
    if metric is Metric.LENGTH:
        length = f"{_number(finding.value)} characters long on average"
        return f"{column} is {length}{place}; it is usually {_usual(finding)}"
    state = f"{_STATES[metric]} in {_percent(finding.value)} of rows"
    return f"{column} {state}{place}; it is usually {_usual(finding)}"


def _about_a_value(finding: Finding, place: str) -> str:
    column, name, share = finding.column, finding.track.segment, _percent(finding.value)
    if finding.is_stuck:
        value, usually = name or "one value", _usual(finding)
        return f"{column} is {value} in every row{place}; that is usually {usually}"
    if finding.is_new and finding.high < 0.001:
        return f"{column} has a new value{f', {name},' if name else ''} in {share} of rows{place}"
    subject = f"{column} {name}" if name else f"a value of {column}"
    if finding.value > 0:
        rows = f"{share} of the rows"
    else:  # the rarer values of a column with many are not followed
        rows = "no rows" if len(finding.text.keys) == finding.text.distinct else "almost no rows"
    sentence = f"{subject} has {rows}{place}; it is usually {_usual(finding)}"
    if new := finding.replaced_by:
        value = f", {new.track.segment}," if new.track.segment else ""
        return f"{sentence}, and a new value{value} has {_percent(new.value)}"
    return sentence


def _usual(finding: Finding) -> str:
    return between(finding.metric, finding.low, finding.high)


def _percent(share: float) -> str:
    """Whole percents, unless that would pass a few rows off as none or as all."""
    return f"{share:.1%}" if 0.0005 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def _number(number: float) -> str:
    """Three significant digits."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if 100 <= rounded < 1e15 else f"{rounded:g}"
