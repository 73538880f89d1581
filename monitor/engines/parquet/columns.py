"""The columns of Parquet files, and the types that hold the values of several files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tablewatch.checks.schema import NUMBERS, TIMES, Kind, Schema
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.sql.dialects.duckdb import identifier

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

UNTYPED = '"NULL"'
TEXT = "VARCHAR"
INSTANT = "TIMESTAMP WITH TIME ZONE"

Path = tuple[str, ...]
"""The names that lead to a column, in lower case."""


class Column(NamedTuple):
    """A column of a file, a member of a struct, or the element of a list."""

    name: str
    type: str
    """As DuckDB writes it. `UNTYPED` if the file is known to have no value in the column."""
    declared: str
    """The type that DuckDB gives it when left to itself."""
    members: tuple["Column", ...] = ()
    large: bool = False
    """Whether it is known to hold a number with more digits than a float keeps."""

    @classmethod
    def of(cls, name: str, declared: "DuckDBPyType", int96_apart: "DuckDBPyType") -> "Column":
        """`int96_apart` is the type when INT96, which is always an instant, is read as a struct."""
        if declared.id != int96_apart.id:
            return cls(name, INSTANT, str(declared))
        column = cls(name, str(declared), str(declared))
        if declared.id not in ("struct", "list"):
            return column
        pairs: Any = zip(declared.children, int96_apart.children, strict=True)
        return column.holding([cls.of(name, own, apart) for (name, own), (_, apart) in pairs])

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Column":
        name, type_, declared, members, large = fields
        return cls(name, type_, declared, tuple(map(cls.from_json, members)), large)

    @property
    def is_list(self) -> bool:
        return bool(self.members) and self.type.endswith("[]")

    @property
    def is_struct(self) -> bool:
        return bool(self.members) and not self.is_list

    @property
    def kind(self) -> Kind:
        return schema_of([self]).fields[0].kind

    def holding(self, members: Sequence["Column"]) -> "Column":
        """The same struct or list, of other members."""
        before = [(each.name, each.type) for each in self.members] or [
            (each.name, each.declared) for each in members
        ]
        if before == [(each.name, each.type) for each in members]:
            type_ = self.type
        elif self.type.endswith("[]"):
            type_ = f"{members[0].type}[]"
        else:
            type_ = f"STRUCT({', '.join(f'{identifier(m.name)} {m.type}' for m in members)})"
        return self._replace(type=type_, members=tuple(members))


Columns = tuple[Column, ...]


def schema_of(columns: Iterable[Column]) -> Schema:
    return schemas.schema_of(tuple((each.name, each.type) for each in columns), "duckdb")


def paths(columns: Columns, parent: Path = ()) -> Iterator[tuple[Path, Column]]:
    """Every column that is not a struct."""
    for column in columns:
        path = (*parent, column.name.lower())
        yield from paths(column.members, path) if column.is_struct else [(path, column)]


def changed(
    columns: Columns, change: Callable[[Path, Column], Column], parent: Path = ()
) -> Columns:
    """Applies `change` to every column that is not a struct."""

    def visit(column: Column) -> Column:
        path = (*parent, column.name.lower())
        if column.is_struct:
            return column.holding(changed(column.members, change, path))
        return change(path, column)

    return tuple(map(visit, columns))


def as_declared(columns: Columns) -> Columns:
    return changed(columns, lambda _, column: column._replace(type=column.declared))


def readable(columns: Columns) -> Columns:
    """A column that has never had a value is read as text, which every check takes."""
    return tuple(
        each._replace(type=TEXT) if each.type == UNTYPED else each.holding(readable(each.members))
        for each in columns
    )


def latest(files: Sequence[Columns]) -> Columns:
    """Every column of some files, newest first, as the first file with a value in it has it."""
    return tuple(_latest(namesakes) for namesakes in _by_name(files).values())


def filled(columns: Columns, known: Columns) -> Columns:
    """The same columns, with a type from `known` for those that have none."""
    by_name = {each.name.lower(): each for each in known}

    def fill(column: Column) -> Column:
        other = by_name.get(column.name.lower(), column)
        if column.type == UNTYPED:
            return other._replace(name=column.name)
        return column.holding(filled(column.members, other.members))

    return tuple(map(fill, columns))


def widest(table: Columns, files: Sequence[Columns]) -> Columns:
    """The table's columns, with types to which these files' values are cast without loss."""
    by_name = _by_name(files)
    return tuple(_widest(each, by_name.get(each.name.lower(), [])) for each in table)


def _by_name(files: Sequence[Columns]) -> dict[str, list[Column]]:
    namesakes = defaultdict(list)
    for columns in files:
        for column in columns:
            namesakes[column.name.lower()].append(column)
    return namesakes


def _latest(namesakes: list[Column]) -> Column:
    typed = [each for each in namesakes if each.type != UNTYPED] or namesakes
    first = typed[0]._replace(name=namesakes[0].name, large=False)
    alike = [each.members for each in typed if each.is_list == first.is_list]
    return first.holding(latest(alike)) if first.members else first


def _widest(table: Column, namesakes: list[Column]) -> Column:
    typed = [each for each in namesakes if each.type != UNTYPED]
    if all(each.type == table.type for each in typed):
        return table
    if all(each.is_struct for each in typed) or all(each.is_list for each in typed):
        members = [each.members for each in typed]
        like = table if table.members and table.is_list == typed[0].is_list else _latest(typed)
        return like.holding(widest(like.members, members))._replace(name=table.name)
    # Whatever a check asks of text, it can ask of a number that is written as text.
    is_text = table.type == TEXT and all(each.kind in NUMBERS for each in typed)
    type_ = TEXT if is_text else _common_type(typed)
    return Column(table.name, type_, type_)


def _common_type(columns: list[Column]) -> str:
    types, kinds = {each.type for each in columns}, {each.kind for each in columns}
    if len(types) == 1:
        return types.pop()
    if kinds <= set(TIMES):
        nanoseconds = any(type_.endswith("_NS") for type_ in types)
        if Kind.INSTANT in kinds:
            return "TIMESTAMPTZ_NS" if nanoseconds else INSTANT
        return "TIMESTAMP_NS" if nanoseconds else "TIMESTAMP"
    if not kinds <= set(NUMBERS):
        return TEXT
    if Kind.FLOAT in kinds:
        return "DECIMAL(38,18)" if any(each.large for each in columns) else "DOUBLE"
    if scales := re.findall(r",(\d+)\)", " ".join(types)):
        return f"DECIMAL(38,{max(map(int, scales))})"
    return "HUGEINT" if "UBIGINT" in types else "BIGINT"
