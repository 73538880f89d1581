"""Applies a test's `where`, `severity`, `error_if`, `warn_if`, `fail_calc` and `limit`."""

import re

from tablewatch.monitor.dbt.translation.call import TABLE, Keys, Rule, Untranslatable, bracketed

_ABOVE = re.compile(r"\s*(>=|>|!=|<>)\s*(\d+)\s*")


def checks_of(rule: Rule, name: str, config: Keys) -> list[Keys]:
    """One check, and a second that only warns if the test has a threshold for each."""
    conditions = {"fail": config.get("error_if") or "!= 0", "warn": config.get("warn_if") or "!= 0"}
    fail, warn = map(_most_allowed, conditions.values())
    fails_first = fail is not None and warn is not None and warn >= fail
    if str(config.get("severity")).lower() == "warn":
        del conditions["fail"]
    elif conditions["fail"] == conditions["warn"] or fails_first:
        del conditions["warn"]
    return [
        {**_check(rule, condition, config), "name": name + suffix, "severity": severity}
        for (severity, condition), suffix in zip(conditions.items(), ("", "_warn"), strict=False)
    ]


def counts_rows(config: Keys) -> bool:
    return (config.get("fail_calc") or "count(*)").replace(" ", "").lower() == "count(*)"


def _check(rule: Rule, condition: str, config: Keys) -> Keys:
    filters = [str(each) for each in (config.get("where"), rule.where) if each]
    where = " AND ".join(map(bracketed, filters)) if len(filters) > 1 else "".join(filters)
    narrowed = {"where": where} if where else {}
    calculation, limit = config.get("fail_calc") or "count(*)", config.get("limit")
    most = _most_allowed(condition)
    is_plain = counts_rows(config) and most is not None and (limit is None or int(limit) > most)
    allowance = {"max_rows": most} if most else {}
    if rule.check and is_plain and (rule.counts_alike or not most):
        return rule.check | narrowed | allowance
    if not (query := rule.query):
        raise Untranslatable("our check for it cannot take its thresholds")
    if not is_plain:
        rows = f"SELECT * FROM {bracketed(query)} AS found"
        rows += "" if limit is None else f" LIMIT {int(limit)}"
        failures = f"SELECT {calculation} AS failures FROM ({rows}) AS dbt_internal_test"
        query, allowance = f"SELECT * FROM ({failures}) AS test WHERE failures {condition}", {}
    scope = {"scope": "table", **narrowed} if TABLE in query else {"scope": "table"}
    return {"type": "sql", "query": query, **scope, **allowance}


def _most_allowed(condition: str) -> int | None:
    """None unless the condition holds for every count above some number, and no other."""
    if not (found := _ABOVE.fullmatch(condition)):
        return None
    operator, number = found[1], int(found[2])
    if operator in ("!=", "<>"):
        return None if number else 0
    most = number - 1 if operator == ">=" else number
    return most if most >= 0 else None
