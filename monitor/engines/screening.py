"""Looks for repeated keys by their hashes first.

Counting the keys' hashes is several times faster than grouping the keys, in a fraction of the
memory. Equal keys have equal hashes, so a partition whose hashes all differ is clean. The others
are grouped exactly, so a chance collision costs time and never changes an answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from tablewatch.checks.measures import Measure, Repeats
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.measuring import read_scans
from tablewatch.monitor.engines.scan import Needs, Scan, ScanResult
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.base import AggregateSql, Value, count
from tablewatch.monitor.sql.measures.registry import MEASURES
from tablewatch.monitor.sql.measures.repeats import RepeatsSql
from tablewatch.monitor.sql.table_sql import TableSql


@dataclass(frozen=True)
class _Collisions(Measure[int]):
    """Rows that share their key's hash: at least as many as share the key. It is never stored."""

    repeats: Repeats


class _CollisionsSql(AggregateSql[_Collisions]):
    def aggregates(self) -> list[Value]:
        distinct = exp.Distinct(expressions=[hashed_key(self.measure.repeats, self.table_sql)])
        return [Value(count() - exp.Count(this=distinct))]


MEASURES[_Collisions] = _CollisionsSql


def hashed_key(measure: Repeats, table_sql: TableSql) -> exp.Expr:
    dialect = table_sql.dialect
    key = {f"k{n}": each for n, each in enumerate(RepeatsSql(measure, table_sql).key())}
    return terms.fill(dialect.hash(list(key)), dialect, **key)


def read_screened(engine: Engine[Any], scans: Sequence[Scan]) -> list[ScanResult]:
    """Like `read_scans`, but counts hashes along with the other aggregates, in one read."""
    results = read_scans(engine, [scan.part(_screening(scan.needs)) for scan in scans])
    for scan, result in zip(scans, results, strict=True):
        suspects: Needs = {}
        for measure in Repeats.among(scan.needs):
            if error := result.errors.get(_collisions(measure)):
                result.errors[measure] = error
                continue
            found = result.cells[_collisions(measure)]
            if colliding := tuple(s for s in scan.needs[measure] if s in found and found[s][0]):
                suspects[measure] = colliding
        if suspects:
            result.add(*read_scans(engine, [scan.part(suspects)]))
    return results


def _screening(needs: Needs) -> Needs:
    screening = dict(needs)
    for measure in Repeats.among(needs):
        spans = screening.pop(measure)
        # Taking the spans of a measure that has a few more puts both in one branch.
        hosts = (s for s in needs.values() if len(spans) < len(s) <= 2 * len(spans))
        screening[_collisions(measure)] = next((s for s in hosts if set(spans) <= set(s)), spans)
    return screening


def _collisions(measure: Repeats) -> _Collisions:
    return _Collisions(measure, filters=measure.filters)
