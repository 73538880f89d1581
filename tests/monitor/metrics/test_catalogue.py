"""Run this module to rewrite the tables in docs/metrics.md from the catalogue."""

from pathlib import Path

from tablewatch.monitor.metrics.catalogue import OWN_METRICS, RUN_METRICS
from tests.doc_tables import with_rows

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
        page = with_rows(page, f"{heading} and labels", rows)
    return page


def test_the_docs_list_the_catalogue():
    page = PAGE.read_text()
    assert page == with_current_tables(page), "run: python -m tests.monitor.metrics.test_catalogue"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
