import socket
import threading
from unittest.mock import Mock

import pytest
from google.auth.exceptions import DefaultCredentialsError

from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.engines.bigquery import api
from tablewatch.monitor.engines.bigquery.path import TablePath
from tablewatch.monitor.engines.bigquery.settings import BigQuerySource
from tests.contract import DAILY, EVENTS, FOUR_CHECKS, NOW


def watched(name):
    return {"name": name, "partition": DAILY, "checks": FOUR_CHECKS}


def test_each_fault_names_its_fix_and_other_tables_carry_on(project, fake, daily):
    fixes = {
        daily("d.hidden"): "Access Denied; grant roles/bigquery.dataViewer",
        daily("d.unreadable"): "No getData; grant roles/bigquery.dataViewer",
        daily("unlisted.t"): "cannot list partitions: No list; grant",
        "d.absent": 'Not found: Table acme:d.absent; check "name"',
        'd."absent_*"': "no table matches the wildcard acme.d.absent_*",
        "absent.*": "Not found: Dataset acme:absent",
        "bare": "as dataset.table or project.dataset.table",
        "d.a`b": "cannot be part of a name",
        'd."../x"': "cannot be part of a name",
    }
    fake.fail("tables.get", 403, "accessDenied", "Access Denied", about="hidden")
    fake.fail("jobs.insert", 403, "accessDenied", "No getData", about="d.unreadable`")
    fake.fail("jobs.insert", 403, "accessDenied", "No list", about="unlisted.INFORMATION")
    report = project.configure(*map(watched, [*fixes, daily("d.fine")])).check()
    for name, fix in fixes.items():
        assert report[name, "duplicates"]["status"] == "error"
        assert fix in report[name, "duplicates"]["message"]
    assert report["d.fine", "duplicates"]["status"] == "pass"


def test_a_bad_row_spoils_one_check_and_is_not_quoted(project, fake, daily):
    fake.fail("job", 400, "invalidQuery", "Bad int64 value: timed out", about="CAST(id AS INT64)")
    cast = {"type": "row_count", "name": "cast", "min": 1, "where": "CAST(id AS INT64) > 0"}
    table = {**watched(daily("d.t")), "checks": [cast, FOUR_CHECKS[3]]}
    report = project.configure(table, watched(daily("d.other"))).check()
    assert [result["status"] for result in report.results] == ["error"] + ["pass"] * 5
    assert report["cast"]["message"] == 'Bad int64 value: (a value); check "format" and "where"'


def test_passing_faults_are_retried(project, fake, daily):
    fake.fail("tables.get", 403, "rateLimitExceeded", times=2)
    fake.fail("tables.get", 502, "badGateway", times=1)
    fake.fail("jobs.insert", 503, "backendError", times=2)
    fake.fail("job", 403, "rateLimitExceeded", times=1)
    fake.fail("jobs.getQueryResults", 502, "", times=1)
    assert project.configure(watched(daily("d.t"))).check().exit_code == 0


@pytest.mark.parametrize(
    ("method", "status", "reason", "said", "times", "fix"),
    [
        ("tables.get", 500, "internalError", "Oops", 999, "kept failing"),
        ("tables.get", 401, "authError", "Invalid Credentials", 999, "gcloud auth"),
        ("jobs.insert", 403, "quotaExceeded", "Custom quota", 1, "wait for the quota"),
        ("jobs.insert", 403, "accessDenied", "No bigquery.jobs.create", 1, "bigquery.jobUser"),
        ("job", 500, "bytesBilledLimitExceeded", "Exceeded", 1, "max_bytes_per_query"),
    ],
)
def test_lasting_faults(
    project, fake, daily, monkeypatch, method, status, reason, said, times, fix
):
    monkeypatch.setattr(api, "_CALL_SECONDS", 1)
    fake.fail(method, status, reason, said, times)
    report = project.configure(watched(daily("d.t"))).check()
    assert report.exit_code == 3
    assert fix in report["duplicates"]["message"]
    fake.heal()
    assert project.check().exit_code == 0


def test_no_server_and_no_credentials(project, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        project.source |= {"endpoint": f"http://{address}", "timeout": "100ms"}
        report = project.configure(*(f"d.t{n}" for n in range(30))).check()
        assert all("cannot reach BigQuery" in result["message"] for result in report.results)

        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", '{"private_key": "secret"}')
        project.source |= {"endpoint": f"https://{address}", "anonymous": False}
        report = project.configure("d.t").check()
    assert "set GOOGLE_APPLICATION_CREDENTIALS" in report["zero_rows"]["message"]
    assert "secret" not in str(report.results)


def test_credentials_are_looked_for_once_for_all_tables(project, monkeypatch):
    search = Mock(side_effect=DefaultCredentialsError("None found"))
    monkeypatch.setattr("google.auth.default", search)
    endpoint = project.source["endpoint"].replace("http:", "https:")
    project.source |= {"endpoint": endpoint, "anonymous": False}
    report = project.configure(*(f"d.t{n}" for n in range(30))).check()
    assert all("no usable Google credentials" in result["message"] for result in report.results)
    assert search.call_count == 1


def test_stopping_cancels_the_running_job(project, fake, daily, monkeypatch):
    fake.hanging, polled, poll = True, threading.Event(), fake._jobs_get
    monkeypatch.setattr(fake, "_jobs_get", lambda *call: polled.set() or poll(*call))
    with open_session(project.configure(watched(daily("d.t"))).path, NOW) as session:
        engine, runs = session.runner.engines.get("main"), []
        tables = session.select([])
        thread = threading.Thread(target=lambda: runs.extend(session.runner.run(tables, NOW)))
        thread.start()
        polled.wait(30)
        session.runner.engines.cancel()
        assert list(fake.jobs.values())[-1].cancelled
        thread.join()
        assert runs[0].results[-1].message == "the query was cancelled"
        assert engine.billing.budget().spent == runs[0].cost.bytes_billed == 2 * api.LEAST_BILLED


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"project": "a/b"}, "not a project id"),
        ({"labels": {"Team": "x"}}, "cannot be in a job label"),
        ({"anonymous": False}, "never sent over http"),
        ({"endpoint": None}, 'set "endpoint" too'),
        ({"max_bytes_per_day": "lots"}, "not a size"),
    ],
)
def test_bad_settings(project, settings, complaint):
    project.source |= settings
    done = project.configure("d.t").invoke("validate")
    assert (done.exit_code, complaint in done.output) == (2, True), done.output


@pytest.mark.parametrize(
    ("type_", "said", "fix"),
    [
        ("EXTERNAL", "Permission denied while getting Drive credentials", "share the file"),
        ("EXTERNAL", "Permission denied while globbing file pattern", "storage.objectViewer"),
        ("VIEW", "Table acme:raw.t: User does not have permission", "authorize the view"),
    ],
)
def test_the_advice_on_a_denial_fits_the_kind_of_table(project, fake, type_, said, fix):
    fake.create("d.t", EVENTS, type=type_)
    fake.fail("jobs.insert", 403, "accessDenied", f"Access Denied: {said}.")
    assert fix in project.configure(watched("d.t")).check()["duplicates"]["message"]


def test_credentials_are_asked_to_read_drive(project, monkeypatch):
    search = Mock(side_effect=DefaultCredentialsError("None found"))
    monkeypatch.setattr("google.auth.default", search)
    endpoint = project.source["endpoint"].replace("http:", "https:")
    project.source |= {"endpoint": endpoint, "anonymous": False}
    project.configure("d.t").check()
    assert "https://www.googleapis.com/auth/drive.readonly" in search.call_args.args[0]


def test_a_denied_or_odd_table_spoils_only_itself_and_nothing_is_billed_twice(project, fake, daily):
    fine = [daily("d.a b-é"), daily("d.fine")]
    daily("d.revoked")
    daily("d.odd", rangePartitioning={"field": "n", "range": {"start": "0"}})
    fake.fail("job", 403, "accessDenied", about="d.revoked`")
    report = project.configure(*map(watched, fake.tables)).check()
    passed = [name for name in fake.tables if report[name, "duplicates"]["status"] == "pass"]
    billed = [name for job in fake.take_jobs() if job.billed for name in job.tables]
    assert (passed, sorted(billed)) == (fine, ["d.PARTITIONS", *fine])


def test_missing_tables_take_one_call_each_and_missing_wildcards_share_one(project, fake, daily):
    daily("d.t")
    absent = [name for n in range(10) for name in (f"d.gone{n}", f'd."gone{n}_*"')]
    report = project.configure(*map(watched, absent)).check()
    assert {result["status"] for result in report.results} == {"error"}
    assert fake.calls == {"tables.get": 10, "tables.list": 1}


def test_calls_are_paced_once_their_rate_has_been_refused(project, fake, daily, monkeypatch):
    monkeypatch.setattr(api, "time", Mock(monotonic=lambda: 100))
    client, path, waits = api.Api(BigQuerySource(**project.source)), TablePath("acme", "d", "t"), []
    monkeypatch.setattr(client._cancelled, "wait", waits.append)
    daily("d.t")
    client.resource(path)
    fake.fail("tables.get", 403, "rateLimitExceeded", times=1)
    for _ in range(4):
        client.resource(path)
    assert waits == pytest.approx([0, 1 / 80, 2 / 80])
