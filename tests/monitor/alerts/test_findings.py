"""Faults are told apart by what they found: on one table, and along its lineage."""

import json

import pytest

from tablewatch.checks.results import Result, Status
from tablewatch.monitor.model.runs import Cost, Run
from tests.rota import DAY, table

CHECKS = ["profile", "row_count", "schema", {"type": "not_null", "column": ["email", "country"]}]


def found(*findings):
    keys = ("column", "metric", "segment")
    return {"findings": [{"partition": DAY, **dict(zip(keys, f, strict=True))} for f in findings]}


NO_EMAIL, NO_COUNTRY = ("email", "null_share", None), ("country", "null_share", None)
NO_IOS = ("platform", "share", "ios")


def report(rota, name, check, details, status="fail"):
    result = Result("prod", name, check, check, Status(status), 1, (DAY,), "wrong", details)
    rota.alerts.observe([Run(rota.tables[name], rota.now, (result,), Cost())], rota.now)
    return rota


@pytest.fixture
def chain(rota):
    return rota.watch(
        table("raw", checks=CHECKS),
        table("staged", checks=CHECKS, upstream=["raw"]),
        table("mart", checks=CHECKS, upstream=["staged"]),
    )


def posts(slack):
    return [call for call in slack.calls if call[0] == "chat.postMessage"]


@pytest.mark.parametrize(
    ("check", "first", "then", "news"),
    [
        ("schema", {"dropped": ["a"]}, {"dropped": ["a", "b"]}, "New in schema: b (dropped)."),
        ("not_null", found(NO_EMAIL), found(NO_EMAIL, NO_COUNTRY), "country (null share)."),
        ("profile", found(NO_EMAIL), found(NO_IOS), "New in profile: platform ios."),
    ],
)
def test_another_finding_of_a_failing_check_is_heard_once(chain, slack, check, first, then, news):
    report(chain, "raw", check, first).wait().skip(hours=2)
    for details in (then, first, then):
        report(chain, "raw", check, details).wait().restart()
    assert len(posts(slack)) == 2
    assert news in slack.posts[-1].text


@pytest.mark.parametrize(
    ("above", "below", "incidents"),
    [
        (("profile", found(NO_EMAIL), "warn"), ("profile", found(NO_EMAIL), "warn"), {"warn": 1}),
        (("profile", found(NO_EMAIL), "warn"), ("not_null", found(NO_EMAIL)), {"fail": 1}),
        (("profile", found(NO_IOS), "warn"), ("row_count", found(NO_IOS)), {"fail": 1}),
        (("profile", found(NO_EMAIL), "warn"), ("row_count", {}), {"warn": 1, "fail": 1}),
        (("profile", found(NO_EMAIL), "warn"), ("profile", found(NO_IOS), "warn"), {"warn": 2}),
        (("not_null", found(NO_EMAIL)), ("not_null", found(NO_COUNTRY)), {"fail": 2}),
        (("not_null", found(NO_EMAIL)), ("not_null", found(NO_EMAIL, NO_COUNTRY)), {"fail": 2}),
        (("not_null", found(NO_EMAIL)), ("row_count", {}), {"fail": 1}),
        (("row_count", found(NO_IOS)), ("not_null", found(NO_COUNTRY)), {"fail": 1}),
        (("schema", {"dropped": ["a"]}), ("not_null", found(NO_COUNTRY)), {"fail": 1}),
        (
            ("profile", found(("amount", "magnitude", None))),
            ("profile", found(("revenue", "magnitude", None))),
            {"fail": 1},
        ),
    ],
)
def test_what_a_finding_upstream_explains(chain, above, below, incidents):
    report(chain, "mart", *below)
    report(chain, "raw", *above).wait()
    assert chain.status.open_incidents == incidents


def test_a_failure_that_joins_a_warning_is_heard(chain, slack):
    report(chain, "raw", "profile", found(NO_EMAIL), "warn").wait()
    report(chain, "mart", "not_null", found(NO_EMAIL)).wait()
    assert "Severity rose from warn to fail." in slack.posts[-1].text
    assert "mart (not_null)" in slack.posts[-1].text


def test_a_dependant_with_a_finding_of_its_own_leaves_the_incident(chain, slack):
    report(chain, "raw", "not_null", found(NO_EMAIL))
    report(chain, "mart", "not_null", found(NO_EMAIL)).wait()
    report(chain, "mart", "not_null", found(NO_EMAIL, NO_COUNTRY)).wait()
    assert "mart is failing" in slack.posts[-1].text


def test_faults_stored_without_findings_are_not_announced_again(chain, slack):
    report(chain, "raw", "not_null", {})
    report(chain, "mart", "not_null", {}).wait()
    with chain.store.write() as connection:
        stored = json.loads(connection.exec_driver_sql("SELECT document FROM incidents").scalar())
        for faults in (stored["findings"], *stored["faults"].values()):
            for key in ("symptoms", "inherited", "confined"):
                faults["not_null"].pop(key, None)
        connection.exec_driver_sql("UPDATE incidents SET document = ?", (json.dumps(stored),))
    chain.skip(hours=2).restart()
    for _ in range(2):
        report(chain, "raw", "not_null", found(NO_EMAIL))
        report(chain, "mart", "not_null", found(NO_COUNTRY)).wait().restart()
    assert len(slack.calls) == 1
    report(chain, "raw", "not_null", found(NO_EMAIL, NO_COUNTRY)).wait()
    assert "New in not_null: country (null share)." in slack.posts[-1].text


@pytest.mark.parametrize(
    ("above", "incidents"),
    [
        (("duplicates", {}), 2),
        (("row_count", {"low": 0, "high": 0}), 2),
        (("row_count", {"low": 5, "high": 9}), 1),
        (("references", {}), 1),
    ],
)
def test_surplus_rows_upstream_explain_no_orphans(chain, above, incidents):
    report(chain, "mart", "references", {})
    report(chain, "raw", *above).wait()
    assert chain.status.open_incidents == {"fail": incidents}


def test_a_warning_is_not_told_beside_the_failure_of_its_graver_limit(chain, slack):
    def result(check, status, message):
        return Result("prod", "raw", check, "freshness", Status(status), 1, (), message, {})

    def observe(*results):
        chain.alerts.observe([Run(chain.tables["raw"], chain.now, results, Cost())], chain.now)
        return chain.wait()

    warning = result("freshness_warn", "warn", "over 1d old")
    observe(result("freshness", "pass", "under 2d old"), warning)
    assert "over 1d old" in slack.posts[-1].text
    observe(result("freshness", "fail", "over 2d old"), warning)
    assert "over 2d old" in slack.posts[-1].text
    assert "over 1d old" not in slack.posts[-1].text
