import json
from base64 import b64encode

import duckdb
import pytest

from tablewatch.monitor.store import inbox
from tests.project import Project
from tests.rota import DAY, Rota
from tests.site import app_of

ADA = {"Authorization": "Bearer s3cret"}


def client_of(rota, **auth):
    rota.watch("a", "b").report("fail", "a")
    return app_of(rota.daemon_status, rota.store, lambda: rota.now, **auth).test_client()


@pytest.fixture
def client(rota):
    return client_of(rota, tokens={"ada": "s3cret"})


def test_each_action_is_on_the_timeline_that_the_api_answers_with(client):
    bodies = {
        "ack": None,
        "note": {"text": "rerunning"},
        "silence": {"for": "2h", "reason": "backfill", "check": "zero_rows"},
        "accept": {"reason": "shut"},
        "recheck": None,
    }
    for number, (action, body) in enumerate(bodies.items(), 1):
        answer = client.post(f"/api/incidents/1/{action}", json=body, headers=ADA)
        assert [each["author"] for each in answer.json["timeline"]] == ["ada"] * number
    (listed,) = client.get("/api/incidents").json["incidents"]
    assert listed.items() >= {"id": 1, "table": "a", "state": "open"}.items()
    assert (listed["acknowledged_by"], listed["partitions"]) == ("ada", [DAY])


def test_tables_are_silenced_and_accepted_by_glob(client):
    asked = {"table": "*", "for": "1h", "reason": "backfill"}
    made = client.post("/api/silences", json=asked, headers=ADA).json
    assert client.get("/api/silences").json == {"silences": [made]}
    assert client.get("/api/incidents/1").json["silenced"] is True
    assert client.delete(f"/api/silences/{made['id']}").status_code == 401
    assert client.delete(f"/api/silences/{made['id']}", headers=ADA).json == made
    assert client.get("/api/incidents/1").json["silenced"] is False
    asked = {"table": "*", "partitions": [f"{DAY}..{DAY}"], "reason": "shut"}
    answer = client.post("/api/accept", json=asked, headers=ADA).json
    assert answer["accepted"] == {"a": [DAY], "b": [DAY]}


@pytest.mark.parametrize(
    ("path", "body", "status", "error"),
    [
        ("2/ack", None, 404, "no incident 2"),
        (f"{10**30}/ack", None, 404, "no incident"),
        ("1/note", {"text": "x" * 2_001}, 400, "at most 2,000"),
        ("1/note", {}, 400, "text"),
        ("1/silence", {"for": "0s", "reason": "x"}, 400, "longer than 0s"),
        ("1/silence", {"for": "1h", "reason": "x", "check": "zero_row"}, 400, "did you mean"),
        ("1/accept", {"reason": " "}, 400, "reason is empty"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(rota, client, path, body, status, error):
    answer = client.post(f"/api/incidents/{path}", json=body, headers=ADA)
    assert (answer.status_code, error in answer.json["error"]) == (status, True)
    assert not inbox.waiting(rota.store)


def test_a_closed_incident_is_a_conflict_and_is_listed_on_request(rota, client):
    rota.report("pass", "a")
    assert client.post("/api/incidents/1/ack", headers=ADA).status_code == 409
    assert client.post("/incidents/1/ack", headers=ADA).status_code == 409
    assert client.get("/api/incidents").json == {"incidents": []}
    assert client.get("/api/incidents?all=true").json["incidents"][0]["state"] == "closed"


def test_the_page_is_read_only_without_auth(rota):
    client = client_of(rota)
    page = client.get("/incidents/1").text
    assert ("Timeline" in page, 'method="post"' in page, "Sign in" in page) == (True, False, False)
    assert client.post("/incidents/1/ack").status_code == 403


def test_reading_can_need_auth(rota):
    client = client_of(rota, tokens={"ada": "s3cret"}, required_to_read=True)
    basic = {"Authorization": "Basic " + b64encode(b"anyone:s3cret").decode()}
    for path in ("/", "/incidents/1", "/api/incidents", "/api/results"):
        statuses = [client.get(path, headers=each).status_code for each in ({}, ADA, basic)]
        assert statuses == [401, 200, 200]
    refused = client.get("/")
    assert "Basic" in str(refused.headers.getlist("WWW-Authenticate"))
    assert client.get("/metrics").status_code == 401


def test_the_commands_work_with_no_daemon_running(tmp_path):
    rota = Rota(str(tmp_path / "state.db")).watch("a").report("fail", "a")
    rota.store.close()
    project = Project(tmp_path, {"type": "duckdb", "path": "w.duckdb"})
    project.configure({"name": "a"}, state="state.db")
    assert "is acknowledged by ada" in project.invoke("ack", "1", "--author", "ada").output
    assert "already acknowledged by ada" in project.invoke("ack", "1", "--author", "bo").output
    assert project.invoke("note", "1", "rerunning it", "--author", "bo").exit_code == 0
    assert project.invoke("recheck", "1").exit_code == 0
    assert "acknowledged by ada" in project.invoke("incidents").output
    assert "Note by bo: rerunning it" in project.invoke("incidents", "1").output
    (listed,) = json.loads(project.invoke("incidents", "--format", "json").output)["incidents"]
    assert listed["acknowledged_by"] == "ada"
    missing = project.invoke("ack", "7")
    assert (missing.exit_code, "no incident 7" in missing.output) == (2, True)


def test_the_list_says_which_incidents_are_silenced(tmp_path):
    rota = Rota(str(tmp_path / "state.db")).watch("main.a", "main.b")
    rota.report("fail", "main.a").report("fail", "main.b").store.close()
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute("CREATE TABLE a (n INT); CREATE TABLE b (n INT)")
    project = Project(tmp_path, {"type": "duckdb", "path": "w.duckdb"})
    project.configure({"name": "*"}, state="state.db")
    assert project.invoke("silence", "*.b", "--for", "1h", "--reason", "backfill").exit_code == 0
    (tmp_path / "w.duckdb").unlink()  # the list asks no source
    lines = project.invoke("incidents").output.splitlines()
    assert [line.endswith("  silenced") for line in lines] == [False, True]
    listed = json.loads(project.invoke("incidents", "--format", "json").output)["incidents"]
    assert [each["silenced"] for each in listed] == [False, True]
