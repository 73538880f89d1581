"""Cuts long lists into pages, and links from one to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Generic, TypeVar

from flask import request, url_for

T = TypeVar("T")
_FILTERS = ("q", "tier", "owner", "status", "name", "since", "until")
_PAGE_NUMBERS = (
    *("page", "incidents", "open", "closed", "unwatched"),
    *("upstream", "downstream", "owners", "tables"),
)


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    last: int
    total: int


def page_at(items: Sequence[T], key: str = "page", size: int = 50) -> Page[T]:
    """The page whose number the address gives under `key`.

    A list can shrink while someone reads it, so a number past the end gives the last page.
    """
    last = max(ceil(len(items) / size), 1)
    number = min(max(request.args.get(key, 1, type=int), 1), last)
    return Page(items[(number - 1) * size : number * size], number, last, len(items))


def link_with(**changes: object) -> str:
    """This page's address, with some of its query changed."""
    query = {key: request.args.get(key) for key in (*_FILTERS, *_PAGE_NUMBERS)}
    values: dict[str, Any] = {key: value for key, value in (query | changes).items() if value}
    return url_for(request.endpoint or "", **(request.view_args or {}), **values)
