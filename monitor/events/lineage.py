"""Which tables feed which, as the jobs' inputs and outputs show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from tablewatch.checks.table import Table
from tablewatch.monitor.events.datasets import DatasetIndex
from tablewatch.monitor.events.job_run import Dataset, JobRun
from tablewatch.monitor.model.graph import dependants, reachable

Flows = dict[Dataset, set[Dataset]]
"""The datasets that are made from each dataset."""
Links = dict[str, set[str]]
"""The watched tables that feed each watched table."""


def flows_of(runs: Iterable[JobRun]) -> Flows:
    flows: Flows = defaultdict(set)
    for run in runs:
        for dataset in run.inputs if run.outputs else ():
            flows[dataset] |= run.outputs
    return dict(flows)


def learn(flows: Flows, index: DatasetIndex) -> Links:
    """Links run through the datasets that nobody watches."""
    feeders: dict[Dataset, set[str]] = defaultdict(set)
    front = set(filter(index.find, flows))
    while front:
        grown = set()
        for dataset in front:
            passed_on = set(index.find(dataset)) or feeders[dataset]
            for output in flows.get(dataset, ()):
                if not passed_on <= feeders[output]:
                    feeders[output] |= passed_on
                    grown.add(output)
        front = {dataset for dataset in grown if not index.find(dataset)}

    links: Links = defaultdict(set)
    for dataset, upstream in feeders.items():
        for name in index.find(dataset):
            links[name] |= upstream - {name}
    return {name: upstream for name, upstream in links.items() if upstream}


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
