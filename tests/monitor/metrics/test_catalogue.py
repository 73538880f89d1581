"""Run this file as a script to rewrite the tables in docs/metrics.md from the catalogue."""

import re
from pathlib import Path

from tablewatch.monitor.metrics.catalogue import OWN_METRICS, RUN_METRICS

PAGE = Path(__file__).parents[3] / "docs" / "metrics.md"


def series(name, labels):
    return f"`{name}{{{','.join(labels)}}}`" if labels else f"`{name}`"


def run_rows():
    for metric in RUN_METRICS:
        ours, theirs = metric.tablewatch.labels, metric.airflow.labels[1:]
        name = series(metric.airflow.name.removeprefix("airflow_"), ours)
        if ours != theirs:
            name += f" (Airflow: {series('', theirs)})"
        statsd = f"`{metric.statsd}`" if metric.statsd else ""
        yield name, metric.airflow.type, metric.airflow.help, statsd


def own_rows():
    for metric in OWN_METRICS:
        yield series(metric.name, metric.labels), metric.type, metric.help


def with_current_tables(page):
    for heading, rows in (("Suffix", run_rows()), ("Metric", own_rows())):
        body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        table = rf"(\| {heading} and labels \|.*\n\|-.*\n)(\|.*\n)*"
        page, found = re.subn(table, rf"\g<1>{body}", page)
        assert found == 1
    return page


def test_the_docs_list_the_catalogue():
    page = PAGE.read_text()
    assert page == with_current_tables(page), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
