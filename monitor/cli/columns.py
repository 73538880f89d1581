"""Lays out a table of figures, for a terminal."""

from collections.abc import Sequence

from tablewatch.checks.wording import printable


def aligned(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Its lines, with the names in the first column to the left and the figures to the right."""
    cells = [[heading.upper() for heading in headings], *rows]
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join([printable(name).ljust(first), *map(str.rjust, figures, rest)])
        for name, *figures in cells
    ]
