"""A table's columns, in terms that hold on every engine."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tablewatch.checks import names
from tablewatch.checks.wording import suggestion


class Kind(StrEnum):
    """A family of column types that every engine treats alike."""

    DATE = "date"
    WALL_TIME = "wall time"
    """A timestamp with no zone."""
    INSTANT = "instant"
    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    OTHER = "other"


TIMES = (Kind.DATE, Kind.WALL_TIME, Kind.INSTANT)
NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)


class ColumnError(ValueError):
    """A column is absent, or cannot do what a check asks of it."""


@dataclass(frozen=True, slots=True)
class Field:
    """A column, or a member of a nested one."""

    name: str
    kind: Kind
    type: str
    """As the engine writes it."""
    fields: tuple["Field", ...] = ()
    hidden: bool = False
    """A pseudo-column, which can be named but is not part of the row."""
    sensitive: bool = dataclasses.field(default=False, repr=False)  # fingerprints digest the repr
    """The source marks it so, as with a policy tag. Its values are never shown."""
    plain: bool = dataclasses.field(default=False, repr=False)
    """The source says that it has no collation, so its text compares letter for letter."""


@dataclass(frozen=True, eq=False)
class Schema:
    """Compared by identity, so that generated SQL can be cached by it."""

    fields: tuple[Field, ...]

    def find(self, column: str) -> tuple[Field, ...]:
        """The fields along a dotted path, whatever its letter case."""
        path: list[Field] = []
        parts = (column,) if column in self._top else names.split(column)
        for part in parts:
            level = path[-1].fields if path else self.fields
            found = [field for field in level if field.name == part] or [
                field for field in level if field.name.casefold() == part.casefold()
            ]
            if not found:
                raise ColumnError(f'no column "{column}"{suggestion(column, self.leaves)}')
            path.append(found[0])
        return tuple(path)

    @cached_property
    def leaves(self) -> dict[str, Field]:
        """Every column that is not a struct, by its dotted path."""
        return dict(_leaves(self.fields, ()))

    @cached_property
    def sensitive(self) -> tuple[str, ...]:
        """The paths of the columns that the source marks so."""
        return tuple(_sensitive(self.fields, ()))

    def without(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """The fewest paths that cover a row except for `columns`."""
        dropped = [tuple(field.name for field in self.find(column)) for column in columns]
        return tuple(_kept(self.fields, (), dropped))

    def leaves_outside(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """The leaves that are neither among `columns` nor within one of them."""
        taken = {self.find(column) for column in columns}
        paths = {leaf: self.find(leaf) for leaf in self.leaves}
        return tuple(
            leaf
            for leaf, path in paths.items()
            if not any(path[: len(each)] == each for each in taken)
        )

    @cached_property
    def _top(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields)


def _leaves(fields: tuple[Field, ...], parent: tuple[str, ...]) -> Iterator[tuple[str, Field]]:
    for field in fields:
        if field.fields:
            yield from _leaves(field.fields, (*parent, field.name))
        elif not field.hidden:
            yield names.join(*parent, field.name), field


def _sensitive(fields: tuple[Field, ...], parent: tuple[str, ...]) -> Iterator[str]:
    for field in fields:
        if field.sensitive:
            yield names.join(*parent, field.name)
        elif field.fields:
            yield from _sensitive(field.fields, (*parent, field.name))


def _kept(
    fields: tuple[Field, ...], parent: tuple[str, ...], dropped: list[tuple[str, ...]]
) -> Iterator[str]:
    for field in fields:
        path = (*parent, field.name)
        if field.hidden or path in dropped:
            continue
        if any(other[: len(path)] == path for other in dropped):
            yield from _kept(field.fields, path, dropped)
        else:
            yield names.join(*path)
