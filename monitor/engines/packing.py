"""Cuts work into batches of a bounded size."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import TypeVar

T = TypeVar("T")


def packed(sizes: Mapping[T, int], most_size: int, most_items: float = inf) -> Iterator[list[T]]:
    """Keeps the items' order. One that is too large by itself goes alone."""
    batch: list[T] = []
    total = 0
    for item, size in sizes.items():
        if batch and (total + size > most_size or len(batch) == most_items):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
