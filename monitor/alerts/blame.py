"""Which failing table upstream, if any, explains a table's faults."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from tablewatch.checks.results import worst
from tablewatch.checks.symptoms import Symptom
from tablewatch.monitor.alerts.incident import Fault, Faults, failing_since


class Suspect(NamedTuple):
    """A fault upstream, with only what decides which faults downstream it can explain."""

    rank: int
    """Its status's: the lower, the worse."""
    symptoms: tuple[Symptom, ...]
    confined: bool
    adds_rows: bool

    @classmethod
    def of(cls, fault: Fault) -> "Suspect":
        return cls(fault.status.rank, fault.symptoms or (), fault.confined, fault.effect == "more")

    def shares(self, symptoms: Iterable[Symptom]) -> bool:
        return any(own.is_same_as(other) for other in symptoms for own in self.symptoms)

    def may_cause(self, fault: Fault, symptoms: list[Symptom]) -> bool:
        """A fault in some columns does not spread to others, and none grows worse by spreading."""
        if self.rank > fault.status.rank:
            return False
        if self.adds_rows and fault.type == "references":  # a row's copy finds the same parent
            return False
        if not (self.confined and fault.confined and symptoms):
            return True
        return any(own.may_cause(other) for other in symptoms for own in self.symptoms)


class Root(NamedTuple):
    """A table that nothing upstream explains. The worst sorts first, and then the oldest."""

    rank: int
    since: datetime
    table: str

    @classmethod
    def of(cls, table: str, faults: Faults) -> "Root":
        severity = worst(fault.status for fault in faults.values())
        return cls(severity.rank, failing_since(faults), table)


Suspects = Mapping[Suspect, Root]
"""The faults upstream of a table, each with the root that it goes back to."""


def blame(faults: Faults, suspects: Suspects) -> Root | None:
    """The root behind the worst of some faults. None unless all of them are explained."""
    blamed = []
    for fault in faults.values():
        for symptoms in _to_explain(fault):
            sharing = [root for each, root in suspects.items() if each.shares(symptoms)]
            possible = (root for each, root in suspects.items() if each.may_cause(fault, symptoms))
            if (root := min(sharing or possible, default=None)) is None:
                return None
            blamed.append((fault.status.rank, not sharing, root))
    return min(blamed)[-1]


def _to_explain(fault: Fault) -> Iterator[list[Symptom]]:
    """Each column's symptoms apart, if the fault is only in columns, and otherwise all as one."""
    if not (fault.confined and fault.own_symptoms):
        yield fault.own_symptoms
        return
    by_column = defaultdict(list)
    for symptom in fault.own_symptoms:
        by_column[symptom.column].append(symptom)
    yield from by_column.values()
