"""Operations: one definition, for tablewatch's runs and for Airflow's."""

from grafanalib.core import Panel

from tablewatch.dashboards.layout import dashboard, variable
from tablewatch.dashboards.links import link_to_table
from tablewatch.dashboards.panels import Json, graph, series_colours, shades_of, stat, table
from tablewatch.dashboards.promql import (
    RANGE,
    STEP,
    Scope,
    events,
    highest,
    mean,
    quantile,
    top,
    total,
)
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.metrics.catalogue import FAILED, SUCCESS, RunMetric, System

_TITLES = {"tablewatch": "tablewatch / Operations", "airflow": "Airflow / Operations"}
_DESCRIPTIONS = {
    "tablewatch": "A table is the DAG, a check the task, its type the operator and its source the "
    "pool. Duration histograms are kept by pool and operator, not by table.",
    "airflow": "Airflow's StatsD metrics, as received by tablewatch.",
}
_NO_FAILURE = "No failure reported"


def operations(system: System) -> Json:
    return _Operations(system).build()


def _legend(labels: tuple[str, ...]) -> str:
    return " / ".join(f"{{{{{label}}}}}" for label in labels)


class _Operations:
    """The dashboard for one system's runs. Each row is a method."""

    def __init__(self, system: System) -> None:
        self.system = system
        # Prometheus's own `instance` is the tablewatch that listened, not the Airflow that sent.
        self.instance = "airflow" if system == "airflow" else "instance"
        self.links = [link_to_table("dag_id")] if system == "tablewatch" else []
        self.scope = Scope(
            {
                self.instance: "${instance:regex}",
                "operator": "$operator",
                "dag_id": "${dag_id:regex}",
                "task_id": "${task_id:regex}",
            }
        )

    def select(self, metric: RunMetric, **equal: str) -> str:
        return self.scope.select(metric.of(self.system), **equal)

    def build(self) -> Json:
        tasks = catalogue.TI_FINISH.of(self.system)
        instances = self.scope.values(catalogue.HEARTBEAT.of(self.system), self.instance)
        return dashboard(
            f"{self.system}-operations",
            _TITLES[self.system],
            _DESCRIPTIONS[self.system],
            [
                variable("instance", "Instance", instances),
                variable("operator", "Operator", self.scope.values(tasks, "operator")),
                variable("dag_id", "DAG", self.scope.values(tasks, "dag_id")),
                variable("task_id", "Task", self.scope.values(tasks, "task_id")),
            ],
            {
                "Failures": self.failures(),
                "Durations": self.durations(),
                "Counts": self.counts(),
                "Scheduling": self.scheduling(),
            },
            since="6h",
        )

    def failures(self) -> list[list[Panel]]:
        tasks = self.select(catalogue.TI_FINISH, state=FAILED)
        runs = self.select(catalogue.DAGRUN_FINISH, state=FAILED)
        attempts = self.select(catalogue.OPERATOR_FAILURES)
        errors = f"max({self.select(catalogue.IMPORT_ERRORS)})"
        task = "dag_id", "task_id", "operator"

        def count(title: str, description: str, series: str) -> Panel:
            return stat(title, description, events(series, window=RANGE), alarm="red")

        def by(title: str, description: str, series: str, *labels: str) -> Panel:
            queries = {_legend(labels): top(f"{events(series, *labels)} > 0")}
            red = shades_of("red")
            return graph(title, description, queries, bars=True, empty=_NO_FAILURE, overrides=red)

        return [
            [
                count("Failed runs", "DAG runs that failed in the time range.", runs),
                count("Failed tasks", "Tasks that failed for good in the time range.", tasks),
                stat("Load errors", catalogue.IMPORT_ERRORS.airflow.help, errors, alarm="red"),
            ],
            [
                by("Failures by DAG", "Runs that failed.", runs, "dag_id"),
                by("Failures by task", "Tasks that failed for good.", tasks, "dag_id", "task_id"),
                by(
                    "Failures by operator",
                    "Attempts that failed, retried or not, in all DAGs.",
                    attempts,
                    "operator",
                ),
            ],
            [
                table(
                    "Tasks that failed",
                    "Every task that failed in the time range.",
                    f"{events(tasks, *task, window=RANGE)} > 0",
                    task,
                    "Failures",
                    overrides=self.links,
                    empty=_NO_FAILURE,
                )
            ],
        ]

    def durations(self) -> list[list[Panel]]:
        latest = highest(self.select(catalogue.DAGRUN_LAST_DURATION), "dag_id")
        return [
            [
                self.means("Run duration", catalogue.DAGRUN_DURATION),
                self.means("Task duration", catalogue.TASK_DURATION),
            ],
            [
                self.percentiles("Run duration percentiles", catalogue.DAGRUN_DURATION),
                table(
                    "Slowest DAGs",
                    "The 20 DAGs whose latest run took longest.",
                    top(latest),
                    ["dag_id"],
                    "Latest run",
                    "s",
                    overrides=self.links,
                ),
            ],
        ]

    def counts(self) -> list[list[Panel]]:
        def by_state(title: str, metric: RunMetric) -> Panel:
            queries = {"{{state}}": events(self.select(metric), "state")}
            colours = series_colours({SUCCESS: "green", FAILED: "red"})
            return graph(title, metric.airflow.help, queries, bars=True, overrides=colours)

        used = total(self.select(catalogue.POOL_RUNNING_SLOTS), "pool")
        free = total(self.select(catalogue.POOL_OPEN_SLOTS), "pool")
        successes = events(self.select(catalogue.OPERATOR_SUCCESSES), "operator")
        return [
            [
                by_state("Runs", catalogue.DAGRUN_FINISH),
                by_state("Tasks", catalogue.TI_FINISH),
                graph(
                    "Successes by operator",
                    "Attempts that succeeded, in all DAGs.",
                    {"{{operator}}": successes},
                    bars=True,
                ),
            ],
            [
                graph(
                    "Queued and running tasks",
                    "A queue that keeps growing needs more slots or fewer runs.",
                    {
                        "queued": total(self.select(catalogue.QUEUED_TASKS)),
                        "running": total(self.select(catalogue.RUNNING_TASKS)),
                    },
                ),
                graph(
                    "Pool use",
                    "Slots in use and free, in each pool.",
                    {"{{pool}} in use": used, "{{pool}} free": free},
                ),
                self.level("DAGs", catalogue.DAGBAG_SIZE, "short"),
            ],
        ]

    def scheduling(self) -> list[list[Panel]]:
        beats = total(f"rate({self.select(catalogue.HEARTBEAT)}[{STEP}])", self.instance)
        return [
            [
                self.means("Schedule delay", catalogue.SCHEDULE_DELAY),
                self.percentiles("Schedule delay percentiles", catalogue.SCHEDULE_DELAY),
            ],
            [
                graph(
                    "Scheduler heartbeat",
                    "Heartbeats a minute. At zero, nothing is being scheduled.",
                    {_legend((self.instance,)): f"60 * {beats}"},
                ),
                self.level("Load time", catalogue.PARSE_TIME, "s"),
            ],
        ]

    def means(self, title: str, metric: RunMetric) -> Panel:
        histogram = metric.of(self.system)
        labels = tuple(label for label in histogram.labels if label not in ("airflow", "state"))
        query = mean(self.scope, histogram, *labels)
        if "task_id" in labels:
            # Airflow's timers name no operator, so that variable applies through the task.
            query += f" and on (dag_id, task_id) {self.select(catalogue.TI_FINISH)}"
        description = f"{histogram.help} The mean, for the 20 highest."
        return graph(title, description, {_legend(labels): top(query)}, "s")

    def percentiles(self, title: str, metric: RunMetric) -> Panel:
        histogram = metric.of(self.system)
        queries = {f"p{rank}": quantile(self.scope, histogram, rank / 100) for rank in (50, 95)}
        return graph(title, f"{histogram.help} Estimated from buckets.", queries, "s")

    def level(self, title: str, metric: RunMetric, unit: str) -> Panel:
        query = highest(self.select(metric), self.instance)
        return graph(title, metric.airflow.help, {_legend((self.instance,)): query}, unit)
