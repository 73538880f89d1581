"""What a diff found. It holds counts and names, never a row's values."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from tablewatch.checks.wording import count, listing
from tablewatch.monitor.commands.diff.columns import Columns
from tablewatch.monitor.model.runs import Cost


@dataclass
class Tally:
    """The counts of rows that agree and differ, in one partition or in all."""

    rows_a: int = 0
    rows_b: int = 0
    only_in_a: int = 0
    only_in_b: int = 0
    changed: int = 0

    @property
    def differs(self) -> bool:
        return bool(self.only_in_a or self.only_in_b or self.changed)


@dataclass
class Difference:
    """The outcome of a whole diff."""

    a: str
    b: str
    columns: Columns
    scope: str
    """How the rows were narrowed, in words that follow the tables' names."""
    cost: Cost
    partitions: dict[str, Tally] = field(default_factory=dict)
    """By label, oldest first."""
    changes: Counter[str] = field(default_factory=Counter)
    """By column, the rows in which it changed."""

    @property
    def total(self) -> Tally:
        figures = (vars(tally).values() for tally in self.partitions.values())
        return Tally(*map(sum, zip(*figures, strict=True)))

    @property
    def schema_changes(self) -> list[str]:
        return [
            *(f"{name} is only in A" for name in self.columns.only_in_a),
            *(f"{name} is only in B" for name in self.columns.only_in_b),
            *(
                f"{column.name} is {column.fields[0].type} in A and {column.fields[1].type} in B"
                + ("" if column.comparable else ", so its values were not compared")
                for column in self.columns.retyped
            ),
        ]

    @property
    def same(self) -> bool:
        return not self.total.differs and not self.schema_changes

    @property
    def verdict(self) -> str:
        total, subject = self.total, f"{self.a} (A) and {self.b} (B)"
        if self.same:
            rows = count(total.rows_a, "row") if total.rows_a else "neither has any rows"
            return f"{subject} are the same{self.scope}: {rows}"
        columns = [name for name, _ in reversed(self.changes.most_common())]
        findings = {
            count(len(self.schema_changes), "schema difference"): self.schema_changes,
            f"{count(total.only_in_a, 'row')} only in A": total.only_in_a,
            f"{count(total.only_in_b, 'row')} only in B": total.only_in_b,
            f"{count(total.changed, 'row')} changed ({listing(columns)})": total.changed,
        }
        found = ", ".join(words for words, any_found in findings.items() if any_found)
        return f"{subject} differ{self.scope}: {found}"

    def as_json(self) -> dict[str, Any]:
        return {
            "a": self.a,
            "b": self.b,
            "same": self.same,
            "message": self.verdict,
            "schema": {
                "only_in_a": self.columns.only_in_a,
                "only_in_b": self.columns.only_in_b,
                "retyped": [
                    {"column": column.name, "a": column.fields[0].type, "b": column.fields[1].type}
                    for column in self.columns.retyped
                ],
            },
            **asdict(self.total),
            "columns": dict(self.changes.most_common()),
            "partitions": [
                {"partition": label, **asdict(tally)} for label, tally in self.partitions.items()
            ],
            "cost": asdict(self.cost),
        }
