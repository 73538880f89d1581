"""Adds to a configuration file, and keeps its comments and its layout."""

from collections.abc import Sequence
from io import StringIO
from pathlib import Path
from typing import Any
from uuid import uuid4

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from tablewatch.monitor.commands.init.database_url import VariableReference
from tablewatch.monitor.config import loader
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.config.writer import escaped, write
from tablewatch.monitor.model.errors import UserError

_HEADER = """\
# Tables that are added later are watched too. Each table's partition, key and upstream are
# inferred: "tablewatch plan" shows them, and "tablewatch coverage" what they would miss.
# To say more of one table, add under "tables": - {name: marts.orders, tier: 1, owners: [ana]}
"""


def load(path: Path) -> Config:
    return loader.load_for_checks(path, needs_tables=False)


class Draft:
    """A configuration file with additions that have not been written yet."""

    def __init__(self, path: Path, is_kept: bool) -> None:
        """Unless the file `is_kept`, it starts from nothing."""
        self.path = path
        self._original = path.read_text(encoding="utf-8-sig") if is_kept else None
        self._changed = False
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 10_000
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        try:
            self._document = self._yaml.load(self._original or "") or CommentedMap()
            if self._document:
                _, indent, offset = load_yaml_guess_indent(self._original)
                if offset is not None:
                    self._yaml.indent(mapping=offset or 2, sequence=indent, offset=offset)
        except YAMLError as error:
            raise UserError(f"cannot add to {path}: {error}") from None

    def add_source(self, name: str, settings: dict[str, Any]) -> None:
        sources = self._section("sources", CommentedMap())
        if len(sources) == 1 and self._document.get("tables"):
            # Its tables did not have to name their source while there was only one.
            self._section("defaults", CommentedMap()).setdefault("source", next(iter(sources)))
        sources[name] = _inline(settings)

    def add_globs(self, globs: Sequence[str], source: str, existing: Config) -> list[str]:
        """Returns those that are new."""
        present = {table.name for table in existing.tables if table.source == source}
        new = [glob for glob in dict.fromkeys(globs) if glob not in present]
        for glob in new:
            entry = CommentedMap(name=escaped(glob))
            if len(self._document["sources"]) > 1:
                entry["source"] = source
            self._section("tables", CommentedSeq()).append(entry)
        return new

    def add_dbt(self, manifest: str, source: str) -> None:
        entry = _inline({"manifest": manifest, "source": source})
        self._section("dbt", CommentedSeq()).append(entry)

    def exclude(self, glob: str, source: str, tables: list[str]) -> None:
        """From a glob that was added to this draft."""
        if not tables:
            return
        for entry in reversed(self._document["tables"]):
            if (entry["name"], entry.get("source", source)) == (escaped(glob), source):
                entry["exclude"] = _inline(tables)
                return

    def load(self) -> Config:
        """From beside the real file, since relative paths start there."""
        scratch = self.path.with_name(f".{self.path.name}.{uuid4().hex}")
        write(scratch, self._text())
        try:
            return load(scratch)
        except UserError as error:
            raise UserError(str(error).replace(str(scratch), str(self.path))) from None
        finally:
            scratch.unlink()

    def save(self) -> None:
        write(self.path, self._text())

    @property
    def outcome(self) -> str:
        """What saving it does, in words."""
        if self._original is None:
            return f"Wrote {self.path}"
        return f"Added to {self.path}" if self._changed else f"Nothing to add to {self.path}"

    def _text(self) -> str:
        if self._original is not None and not self._changed:
            return self._original
        stream = StringIO()
        if self._yaml.load(self._original or "") is None:  # it has at most some comments
            stream.write((self._original or _HEADER).rstrip("\n") + "\n")
        self._yaml.dump(self._document, stream)
        return stream.getvalue()

    def _section(self, key: str, empty: Any) -> Any:
        self._changed = True
        if key not in self._document and "tables" in self._document:
            self._document.insert(list(self._document).index("tables"), key, empty)
        elif not self._document.get(key):
            self._document[key] = empty
        return self._document[key]


def _inline(value: Any) -> Any:
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((key, _inline(item)) for key, item in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(map(_inline, value))
    elif isinstance(value, VariableReference):
        return DoubleQuotedScalarString(value)
    else:
        return escaped(value) if isinstance(value, str) else value
    node.fa.set_flow_style()
    return node
