"""Reads a YAML file into plain values that remember their lines.

It works from the parser's events, so that a file past a limit is refused before it is built.
Scalars stay text until a setting gives them a type: `no`, `010` and `6:00` mean what they say.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 1_500_000
"""In one file, counting what each alias stands for."""
NO_VALUE = 'has no value: give it one, remove the key, or quote a value that starts with "#"'
_TOO_DEEP = f"nested past the limit of {MAX_DEPTH} levels"
_VALUES_PER_BYTE = 50
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")


class Place(NamedTuple):
    """A line of a file. Line 0 stands for the whole file."""

    file: str
    line: int


class Problem(NamedTuple):
    """One thing that is wrong with the configuration, and where."""

    place: Place
    key: str
    message: str

    def __str__(self) -> str:
        where = f"{self.place.file}:{self.place.line}" if self.place.line else self.place.file
        return ": ".join(filter(None, (where, self.key, self.message)))


class Mapping(dict[str, Any]):
    """A YAML mapping, with the place of each key."""

    __slots__ = ("places",)
    places: dict[Any, Place]


class Sequence(list[Any]):
    """A YAML list, with the place of each item."""

    __slots__ = ("places",)
    places: dict[Any, Place]


def layered(*layers: Mapping) -> Mapping:
    """A new mapping, in which a later layer's keys win."""
    result = Mapping()
    result.places = {}
    for layer in layers:
        result.update(layer)
        result.places.update(layer.places)
    return result


class Unreadable(Exception):
    """A fault that ends the reading of a file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class _Open:
    """A mapping or sequence whose end has not come yet."""

    value: Mapping | Sequence
    anchor: str | None
    values_before: int
    place: Place
    key: str | None = None


class Reader:
    """A reader of YAML files, which gathers what is wrong with them."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.variables: dict[str, str] = {}

    def read(self, path: Path) -> Any:
        """The file's content, or None if it has none or is unreadable."""
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise Unreadable(0, "larger than the limit of 16 MiB: split it into a folder")
            return self._build(data, str(path))
        except OSError as error:
            line, message = 0, f"cannot be read: {error.strerror}"
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            message = f"not plain UTF-8 text ({error.reason}): save the file as UTF-8"
        except yaml.MarkedYAMLError as error:
            line, message = _explain(error, data)
        except Unreadable as error:
            line, message = error.line, str(error)
        self.problems.append(Problem(Place(str(path), line), "", message))
        return None

    def _build(self, data: bytes, file: str) -> Any:
        documents = Sequence()
        documents.places = {}
        stack = [_Open(documents, None, 0, Place(file, 1))]
        anchors: dict[str, tuple[Any, int]] = {}
        values, place = 0, Place(file, 0)
        most = min(MAX_VALUES, 10_000 + len(data) * _VALUES_PER_BYTE)
        event: Any
        for event in yaml.parse(data, yaml.CSafeLoader):
            kind = type(event)
            if event.start_mark.line + 1 != place.line:
                place = Place(file, event.start_mark.line + 1)
            values += 1
            if kind is yaml.ScalarEvent:
                value = None if not event.style and event.value in _NULLS else event.value
                if value and "${" in value:
                    value = self._expand(value, place, stack)
                if value is None and not event.value:
                    self._refuse_blank(stack)
                if event.anchor:
                    anchors[event.anchor] = value, 1
                self._add(stack, value, place)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) > MAX_DEPTH:
                    raise Unreadable(place.line, _TOO_DEEP)
                opened = Mapping() if kind is yaml.MappingStartEvent else Sequence()
                opened.places = {}
                stack.append(_Open(opened, event.anchor, values, place))
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed = stack.pop()
                _merge(closed.value)
                if closed.anchor:
                    anchors[closed.anchor] = closed.value, values - closed.values_before
                self._add(stack, closed.value, closed.place)
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    message = f'"*{event.anchor}" is not an earlier anchor: quote it if it is text'
                    raise Unreadable(place.line, message)
                value, size = anchors[event.anchor]
                values += size
                self._add(stack, value, place)
            if values > most:
                raise Unreadable(place.line, f"past the limit of {most:,} values, aliases expanded")
        found = [
            (documents.places[n], each) for n, each in enumerate(documents) if each is not None
        ]
        if len(found) > 1:
            raise Unreadable(found[1][0].line, 'a second document starts: remove the "---"')
        return found[0][1] if found else None

    def _add(self, stack: list[_Open], value: Any, place: Place) -> None:
        top = stack[-1]
        if isinstance(top.value, Sequence):
            top.value.places[len(top.value)] = place
            top.value.append(value)
        elif top.key is not None:
            top.value.setdefault(top.key, value)
            top.key = None
        elif not isinstance(value, str):
            raise Unreadable(place.line, "a key must be a word: quote a value that has { or [")
        else:
            if first := top.value.places.get(value):
                message = f'repeated key "{value}" (first on line {first.line}): keep one'
                self.problems.append(Problem(place, _path(stack), message))
            top.value.places.setdefault(value, place)
            top.key = value

    def _refuse_blank(self, stack: list[_Open]) -> None:
        """`min:` is a slip, and would silently mean no minimum. `min: null` is meant."""
        top = stack[-1]
        if top.key is not None and not top.key.startswith("x-"):
            self.problems.append(Problem(top.value.places[top.key], _path(stack), NO_VALUE))

    def _expand(self, text: str, place: Place, stack: list[_Open]) -> str:
        def replace(found: re.Match[str]) -> str:
            escaped, name, default = found.groups()
            if escaped:
                return found[0][1:]
            if (value := _variable(name, place)) is not None:
                self.variables[name] = value
                return value
            if default is None:
                message = f"the environment variable {name} is not set"
                if "CREDENTIALS_DIRECTORY" in os.environ:
                    message += ", and no credential of that name is loaded"
                self.problems.append(Problem(place, _path(stack), message))
            return found[0] if default is None else default

        return _VARIABLE.sub(replace, text)


def credential_file(name: str) -> Path | None:
    """The file in which systemd passes a credential, if it has loaded one of that name."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).is_file() else None


def _variable(name: str, place: Place) -> str | None:
    """From the environment, or else from a credential."""
    if name not in os.environ and (file := credential_file(name)):
        try:
            return file.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            message = f"the credential {name} is not UTF-8 text: save it as UTF-8"
            raise Unreadable(place.line, message) from None
    return os.environ.get(name)


def _merge(value: Mapping | Sequence) -> None:
    """Applies YAML's `<<` key."""
    if isinstance(value, Mapping) and "<<" in value:
        bases = value.pop("<<")
        for base in bases if isinstance(bases, Sequence) else [bases]:
            if not isinstance(base, Mapping):
                raise Unreadable(value.places["<<"].line, '"<<" takes mappings')
            for key in base.keys() - value.keys():
                value[key], value.places[key] = base[key], base.places[key]


def _path(stack: list[_Open]) -> str:
    steps = [len(o.value) if isinstance(o.value, Sequence) else o.key for o in stack[1:]]
    return key_path([step for step in steps if step is not None])


def key_path(steps: list[str | int]) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).removeprefix(".")


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> tuple[int, str]:
    line = error.problem_mark.line if error.problem_mark else 0
    text = b"".join(data.splitlines()[line : line + 1])
    message = f"not valid YAML: {error.problem}"
    if "nesting depth" in message:  # the parser looks ahead, and met its own higher limit
        message = _TOO_DEEP
    elif b"\t" in text:
        message += "; indent with spaces, not tabs"
    elif "\N{NO-BREAK SPACE}".encode() in data:
        message += "; the file has no-break spaces, which are not indentation"
    elif b"${" in text and re.search(rb"[{\[].*\$\{", text):
        message += '; inside { } or [ ], quote a variable: "${NAME}"'
    elif b"\\" in text:
        message += "; put text with backslashes in single quotes"
    elif b"*" in text:
        message += "; quote a value that starts with *"
    return line + 1, message
