"""Follows links between tables, or between datasets."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from tablewatch.checks.table import Table

T = TypeVar("T", bound=Hashable)


def dependants(tables: Mapping[str, Table]) -> defaultdict[str, list[str]]:
    """The tables that each table feeds directly: the reverse of `upstream`."""
    fed = defaultdict(list)
    for name, table in tables.items():
        for upstream in table.upstream:
            fed[upstream].append(name)
    return fed


def reachable(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts, and all that any number of steps lead to."""
    found: set[T] = set()
    front = set(starts)
    while front:
        found |= front
        front = {following for each in front for following in step(each)} - found
    return found
