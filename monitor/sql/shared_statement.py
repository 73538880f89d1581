"""Aggregates many small tables together, which saves DuckDB planning a branch for each."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from sqlglot import exp

from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.branches import Branch
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.statement import UNION, Statement
from tablewatch.monitor.sql.table_sql import RELATION

_TAG = "tablewatch_branch"
_MOST_STREAMED = 10
"""Tables in one aggregation. It is set up anew for each, so many tiny ones are gathered first."""
_MOST_MEMBERS = 200
"""Of one run. DuckDB holds the plans and hash tables of all of them at once."""


class SharedStatement(Statement):
    """A statement in which the tables that have the same aggregation are read as one union."""

    def runs(self) -> list[str]:
        members = self.members()
        starts = range(0, len(members), _MOST_MEMBERS)
        return [UNION.join(members[start : start + _MOST_MEMBERS]) for start in starts]

    def selects(self) -> Iterator[tuple[str, Branch, str]]:
        tables: dict[Branch, dict[int, str]] = defaultdict(dict)
        for number, (branch, relation) in enumerate(self.parts):
            tables[branch][number] = relation
        for branch, relations in tables.items():
            if branch.aggregation and len(relations) > 1:
                select = _tagged(branch, self.dialect).replace(RELATION, _union(relations))
                yield f"b.{_TAG}", branch, select
            else:
                for number, relation in relations.items():
                    yield str(number), branch, branch.sql.replace(RELATION, relation)


def _union(relations: dict[int, str]) -> str:
    each = (f"SELECT {number} AS {_TAG}, * FROM {one}" for number, one in relations.items())
    union = f"({' UNION ALL '.join(each)})"
    if len(relations) > _MOST_STREAMED:
        return f"(WITH {_TAG} AS MATERIALIZED {union} FROM {_TAG})"
    return union


@lru_cache(maxsize=256)
def _tagged(branch: Branch, dialect: Dialect) -> str:
    select = branch.aggregation
    assert select
    select = select.select(exp.column(_TAG), *select.expressions, append=False)
    return terms.render(select.group_by("1", "2", append=False), dialect)
