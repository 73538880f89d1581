"""Reads the WHERE of a check: which rows it is about."""

from collections.abc import Collection
from typing import NamedTuple

from sqlglot import exp

from tablewatch.monitor.sql import user

DIALECT = "bigquery"


class CheckedTable(NamedTuple):
    """The table that checks are translated for."""

    name: str
    """With its project."""
    column: str | None
    """Its `partition` column, if it has that setting."""
    stored_by: str | None
    """The column that BigQuery partitions it on."""
    dates: Collection[str]
    """The query parameters that hold a run's date."""
    period: str = "day"
    """How much time the rows of one `partition` can cover."""


class Filter(NamedTuple):
    """A check's WHERE, split into its condition on the date and the rest."""

    dated_by: str | None = None
    """The column that is compared with the run's date."""
    truncated: bool = False
    """Whether that column is a time, of which only the date is compared."""
    rest: str | None = None
    formality: str | None = None
    """What is left out of `rest` because tablewatch meets a required partition filter itself."""


def read(where: str | None, target: CheckedTable) -> Filter:
    """Raises ValueError if it cannot do without the run's parameters."""
    if not where:
        return Filter()
    terms = conjuncts(user.condition(where, DIALECT).copy())
    dated = [(term, side) for term in terms if (side := dated_side(term, target))]
    dated.sort(key=lambda each: column_of(each[1]) != (target.column or target.stored_by))
    chosen, side = dated[0] if dated else (None, None)
    formalities = [term for term in terms if _is_a_formality(term, target)]
    rest = [term for term in terms if term is not chosen and term not in formalities]
    condition = exp.paren(exp.and_(*rest)) if rest else None
    for parameter in list(condition.find_all(exp.Parameter)) if condition else ():
        if side is None or parameter.name not in target.dates:
            raise ValueError(f"its filter needs the parameter @{parameter.name}")
        parameter.replace(side.copy())
    text = condition.this.sql(DIALECT, comments=False) if condition else None
    formality = formalities[0].sql(DIALECT, comments=False) if formalities else None
    return Filter(column_of(side) if side else None, isinstance(side, exp.Func), text, formality)


def conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    condition = condition.unnest()
    if not isinstance(condition, exp.And):
        return [condition]
    return [*conjuncts(condition.left), *conjuncts(condition.right)]


def dated_side(term: exp.Expr, target: CheckedTable) -> exp.Expr | None:
    """Of `day = @submission_date` or `DATE(time) = @submission_date`, the side with the column."""
    if isinstance(term, exp.EQ):
        for side, other in ((term.left, term.right), (term.right, term.left)):
            if isinstance(other, exp.Parameter) and other.name in target.dates and column_of(side):
                return side
    return None


def column_of(side: exp.Expr) -> str | None:
    is_date = isinstance(side, exp.Date) or (isinstance(side, exp.Cast) and side.is_type("date"))
    if is_date and len(list(side.iter_expressions())) == 1 + isinstance(side, exp.Cast):
        side = side.this
    return side.name if isinstance(side, exp.Column) else None


def _is_a_formality(term: exp.Expr, target: CheckedTable) -> bool:
    """`day <= CURRENT_DATE` only satisfies a required filter, and would be billed every pass."""
    return (
        target.stored_by is not None
        and isinstance(term, exp.LTE)
        and isinstance(term.right, exp.CurrentDate)
        and column_of(term.left) == target.stored_by
    )
