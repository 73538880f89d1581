"""Reads manifests as dbt rewrites them, which it does on every run."""

import time
from collections.abc import Callable

from tablewatch.monitor.dbt import targets
from tablewatch.monitor.dbt.manifest import Manifest, Node
from tablewatch.monitor.dbt.manifest_file import HalfWritten, ManifestFile
from tablewatch.monitor.dbt.settings import DbtSettings
from tablewatch.monitor.engines.parquet.storage import File

_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 2.0)
"""In seconds. dbt writes a manifest in one go, so it is half-written only for a moment."""

_Compiled = dict[str, tuple[int, str]]
"""For each test, a hash of what it was compiled from, and its SQL."""


class ManifestReader:
    """A reader of manifests, which remembers their tests' SQL from one reading to the next.

    `dbt run` and `dbt test --select` leave out the SQL of the tests that they do not run. Those
    checks would otherwise come and go with each run, and so would their incidents.
    """

    def __init__(
        self, sleep: Callable[[float], None] = time.sleep, schemas: tuple[str, str] | None = None
    ) -> None:
        """With `schemas`, a manifest that was written for the second is read as the first's."""
        self._sleep, self._schemas = sleep, schemas
        self._built_in: dict[str, targets.Schemas] = {}
        self._compiled: dict[str, _Compiled] = {}

    def read(self, settings: DbtSettings) -> tuple[Manifest, File]:
        """The manifest, and its version from just before. Raises `UserError`."""
        file, location = ManifestFile(settings), str(settings.manifest)
        has_old_one = location in self._compiled
        manifest, version = file.read() if has_old_one else self._once_whole(file)
        if self._schemas:
            targets.retarget(manifest, *self._schemas)
        built_in = targets.schemas_of(manifest)
        targets.require_same_target(self._built_in.get(location, {}), built_in)
        self._built_in[location] = built_in
        self._compiled[location] = _fill_in(manifest, self._compiled.get(location, {}))
        return manifest, version

    def _once_whole(self, file: ManifestFile) -> tuple[Manifest, File]:
        for pause in _PAUSES:
            try:
                return file.read()
            except HalfWritten:
                self._sleep(pause)
        return file.read()


def _fill_in(manifest: Manifest, known: _Compiled) -> _Compiled:
    """Gives each unchanged test its known SQL, if it has none. Returns what is now known."""
    nodes = manifest.sources | manifest.nodes
    macros = frozenset(macro.macro_sql for macro in manifest.macros.values())
    compiled = {}
    for key, test in manifest.nodes.items():
        if test.resource_type != "test" or not (test.compiled_code or key in known):
            continue
        arguments = test.test_metadata and repr(test.test_metadata.arguments)
        origin = hash((macros, arguments, str(test.config.get("where")), _text_of(test, nodes)))
        if not test.compiled_code and known[key][0] == origin:
            test.compiled_code = known[key][1]
        if test.compiled_code:
            compiled[key] = origin, test.compiled_code
    return compiled


def _text_of(test: Node, nodes: dict[str, Node]) -> frozenset[str | None]:
    """Its code, that of the ephemeral models which dbt pastes into it, and its tables' names."""
    found = [test]
    for node in found:
        if node is test or node.is_ephemeral:
            read = (nodes[each] for each in node.depends_on.nodes if each in nodes)
            found += [each for each in read if each not in found]
    return frozenset(n.raw_code if n is test or n.is_ephemeral else n.relation_name for n in found)
