"""How much of a dbt project was kept."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tablewatch.checks.wording import count, printable


class LeftOut(NamedTuple):
    """Something of dbt's that is not kept, and why."""

    what: str
    why: str

    def __str__(self) -> str:
        return printable(f"Left out {self.what}: {self.why}")


class Replaced(NamedTuple):
    """A test of Elementary's, and the type of the learned check that does its job."""

    test: str
    check_type: str

    def __str__(self) -> str:
        how = f"our {self.check_type} learns in its own way, so verdicts may differ"
        return printable(f"Replaced test {self.test}: {how}")


@dataclass
class Report:
    """The outcome of reading one manifest."""

    version: object
    """Of the manifest's file, just before it was read."""
    adapter: str | None = None
    tables: int = 0
    tests: int = 0
    tests_kept: int = 0
    """With dbt's very meaning."""
    replaced: list[Replaced] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def __str__(self) -> str:
        tests = f"{self.tests_kept:,} of {count(self.tests, 'test')}"
        replaced = f" and {len(self.replaced):,} replaced" if self.replaced else ""
        return f"dbt gives {count(self.tables, 'table')}, with {tests} kept{replaced}"
