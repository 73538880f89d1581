"""Builds PromQL from the catalogue, so that a query cannot name a label that a metric lacks."""

from collections.abc import Callable
from dataclasses import dataclass

from tablewatch.monitor.metrics.catalogue import BUDGETS, Metric

STEP = "$__rate_interval"
RANGE = "$__range"
_STARTED = "process_start_time_seconds"


@dataclass(frozen=True)
class Scope:
    """A dashboard's variables, as a regular expression for each label that they narrow."""

    filters: dict[str, str]

    def select(self, metric: Metric, suffix: str = "", **equal: str) -> str:
        """The metric's series, narrowed by each variable that applies to it."""
        if unknown := equal.keys() - set(metric.labels):
            raise ValueError(f"{metric.name} has no label {', '.join(sorted(unknown))}")
        labels = ("instance", *metric.labels)
        matchers = [f"{k}=~{_quoted(value)}" for k, value in self.filters.items() if k in labels]
        matchers += [f"{name}={_quoted(value)}" for name, value in equal.items()]
        return f"{metric.name}{suffix}{{{', '.join(matchers)}}}"

    def values(self, metric: Metric, label: str) -> str:
        """The query for a label's variable, narrowed by the variables before it."""
        before = list(self.filters.items())[: list(self.filters).index(label)]
        return f"label_values({Scope(dict(before)).select(metric)}, {label})"


def _quoted(value: str) -> str:
    """Grafana's default format may leave a name's double quotes unescaped.

    So a variable that holds names is written `${name:raw}` or `${name:regex}`, in a raw string.
    """
    return f"`{value}`" if "${" in value else f'"{value}"'


def increase(series: str, window: str = STEP) -> str:
    """Like `increase()`, which misses the events that a series already holds when first scraped.

    A series that is new in the window counts in full. It is new if the 15 minutes before the
    window have no sample of it, so a few failed scrapes do not pass old events off as new.

    A counter that a restart brings back at its old value shows no reset. Whatever it holds after a
    restart in the window is new all the same, so the count is never less than that.
    """
    samples, earlier = f"{series}[{window}]", f"[15m] offset {window}"
    rise = f"increase({samples})"
    # The two functions differ by what the counter held before each reset.
    in_full = f"last_over_time({samples}) + clamp_min({rise} - delta({samples}), 0)"
    new = f"({in_full} or max_over_time({samples})) unless last_over_time({series}{earlier})"
    restarted = f"{_STARTED} != last_over_time({_STARTED}{earlier})"
    return f"(({new}) or ({series} > {rise} and on (job, instance) {restarted}) or {rise})"


def total(expression: str, *labels: str) -> str:
    return f"sum by ({', '.join(labels)}) ({expression})" if labels else f"sum({expression})"


def highest(expression: str, *labels: str) -> str:
    """One series for each label set, unbroken when another replica takes over."""
    return f"max by ({', '.join(labels)}) ({expression})"


def events(series: str, *labels: str, window: str = STEP) -> str:
    """How many times a counter went up. Rounded, because `increase()` extrapolates."""
    return f"round({total(increase(series, window), *labels)})"


def top(expression: str) -> str:
    """Keeps a panel readable, and the browser alive, with thousands of tables."""
    return f"topk(20, {expression})"


def mean(scope: Scope, histogram: Metric, *labels: str) -> str:
    seconds = total(increase(scope.select(histogram, "_sum")), *labels)
    count = total(increase(scope.select(histogram, "_count")), *labels)
    return f"{seconds} / ({count} > 0)"


def quantile(scope: Scope, histogram: Metric, rank: float) -> str:
    buckets = total(increase(scope.select(histogram, "_bucket")), "le")
    return f"histogram_quantile({rank}, {buckets}) >= 0"


def budget_share(select: Callable[[Metric], str]) -> str:
    """How much of its daily cap each source has spent, whatever it bills for."""
    return " or ".join(f"{select(spent)} / {select(limit)}" for spent, limit in BUDGETS.values())
