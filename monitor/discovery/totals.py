"""Notes the amounts in a summary table, which `profile` can size only roughly."""

from statistics import median

from sqlglot import exp

from tablewatch.checks import names
from tablewatch.checks.profile.summaries import FEWEST_AVERAGED
from tablewatch.checks.schema import NUMBERS
from tablewatch.monitor.discovery import naming
from tablewatch.monitor.discovery.study import Study

_MOST_NOTED = 5


def note_totals(study: Study) -> None:
    """They are only suggested, since an alert about the sum of one row gives that row away."""
    counts = [rows for rows in study.history.values() if rows]
    if not (study.reader and counts) or median(counts) >= FEWEST_AVERAGED:
        return
    key = (study.inferred.check("duplicates") or {}).get("key", ())
    dating = study.partition.time.columns if study.partition else ()
    numbers = (field.name for field in study.schema.fields if field.kind in NUMBERS)
    amounts = [n for n in numbers if not naming.is_id(n) and names.join(n) not in (*key, *dating)]
    dialect = study.reader.engine.source.dialect.name
    if sums := {f"total_{name}": _sum(name, dialect) for name in amounts[:_MOST_NOTED]}:
        study.inferred.guesses["totals"] = sums


def _sum(column: str, dialect: str) -> str:
    return exp.Sum(this=exp.column(column, quoted=True)).sql(dialect)
