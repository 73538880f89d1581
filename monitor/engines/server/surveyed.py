"""The engine of a SQL server that has a change signal."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.engine import Costs, Layouts
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.server.catalog import FoundTable
from tablewatch.monitor.engines.server.driver import S
from tablewatch.monitor.engines.server.engine import ServerEngine
from tablewatch.monitor.engines.server.trust import Survey, Trust
from tablewatch.monitor.model.errors import SourceError

Surveys = Mapping[str, Survey | SourceError]


class SurveyedEngine(ServerEngine[S]):
    """A server's engine that reads a table again when its signal moves, or is no longer trusted."""

    @abstractmethod
    def survey(self, found: Sequence[FoundTable], at: datetime) -> Surveys:
        """By table name. It reads no table, and takes a fixed number of statements if it can."""

    def outline(self, found: FoundTable, size: int | None) -> Layout:
        """The start of a survey's layout."""
        relation, times = self.quote(*found.path), found.time_keys
        setting = {"column": names.join(times[0]), "every": "day"} if times else {}
        return Layout(relation, Facts(found.schema), size=size, kind=found.kind, partition=setting)

    def layouts(self, found: Sequence[FoundTable], at: datetime, costs: Costs | None) -> Layouts:
        if costs is not None:
            return self._fingerprinted(found, Trust(at, routine=False))
        # This pass measures nothing, so it leaves the state alone. Nor does it list the pieces:
        # one may be empty or a year long, so they would say nothing of how the table is loaded.
        surveys = self.survey(found, at).items()
        return {name: each.layout if isinstance(each, Survey) else each for name, each in surveys}

    def poll(self, tables: Sequence[Table], at: datetime, costs: Costs) -> Layouts:
        trust = Trust(at, routine=True)
        return self.lay_out(tables, at, lambda found: self._fingerprinted(found, trust))

    def _fingerprinted(self, found: Sequence[FoundTable], trust: Trust) -> Layouts:
        answers = self.survey(found, trust.at)
        surveys, errors = {}, {}
        for table in (each.table for each in found):
            if isinstance(answer := answers[table.name], Survey):
                recounts = any(check.reports_losses for check in table.checks)
                surveys[table.name] = replace(answer, recounts=recounts)
            else:
                errors[table.name] = answer
        return {**errors, **trust.layouts(surveys, self.state)}
