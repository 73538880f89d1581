"""Which tables feed which, as the jobs' inputs and outputs show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from tablewatch.checks.table import Table
from tablewatch.monitor.events.datasets import DatasetIndex
from tablewatch.monitor.events.job_run import Dataset, JobRun
from tablewatch.monitor.model.graph import dependants, reachable

Links = dict[str, set[str]]
"""The watched tables that feed each watched table."""


def learn(runs: Iterable[JobRun], index: DatasetIndex) -> Links:
    """Links run through the datasets that nobody watches."""
    made_from: dict[Dataset, set[Dataset]] = defaultdict(set)
    for run in runs:
        for output in run.outputs:
            made_from[output] |= run.inputs

    def inputs_if_unwatched(dataset: Dataset) -> Iterable[Dataset]:
        return () if index.find(dataset) else made_from.get(dataset, ())

    links: Links = defaultdict(set)
    for output, inputs in made_from.items():
        for name in index.find(output):
            links[name] |= index.tables(reachable(inputs, inputs_if_unwatched))
    return {name: upstream - {name} for name, upstream in links.items() if upstream - {name}}


def with_links(tables: Mapping[str, Table], links: Links) -> dict[str, Table]:
    """Adds to each table's `upstream`, but for a link that would close a cycle."""
    feeds = dependants(tables)
    linked = dict(tables)
    for name in sorted(links):
        table, below = tables[name], reachable([name], lambda each: feeds[each])
        if new := sorted(links[name].difference(table.upstream, below)):
            linked[name] = table.replace(upstream=(*table.upstream, *new))
            for other in new:
                feeds[other].append(name)
    return linked
