import re
from datetime import timedelta

import pytest

from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.service import Alerts
from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import StoreError
from tests.rota import Rota, table
from tests.site import app_of
from tests.slack import TOKEN, FakeSlack


@pytest.fixture
def rota(tmp_path):
    rota = Rota(str(tmp_path / "state.db"))
    yield rota
    rota.store.close()


def get(rota, path, **query):
    client = app_of(rota.daemon_status, rota.store, lambda: rota.now).test_client()
    return client.get(path, query_string=query)


def listed(page):
    return re.findall(r'class="name" href="/table\?name=([^"]+)"', page.text)


def titles(page):
    return re.findall(r'<h3><a href="/incidents/\d+">(.*?)</a>', page.text)


def cut_off(rota, name):
    for _ in range(3):
        rota.report("error", name, unreachable=True).wait("5m", step="1m")


@pytest.fixture
def shop(rota):
    return (
        rota.watch(
            table("raw.orders", tier=2, owners=["raw@example.com"]),
            table("mart.orders", tier=1, owners=["mart@example.com"], upstream=["raw.orders"]),
            table("mart.users", tier=1, owners=["mart@example.com"]),
            table("raw.clicks", tier=3),
            table("raw.new"),
        )
        .report("fail", "raw.orders", "mart.orders")
        .report("warn", "raw.clicks")
        .report("pass", "mart.users")
        .wait()
    )


def test_a_flapping_table_is_not_called_failing_while_it_passes(rota):
    rota.watch("a")
    for status in ("fail", "pass", "fail", "pass"):
        rota.report(status, "a").wait()
    page = get(rota, "/")
    assert titles(page) == ["Settling: a"]
    assert "time to reload" not in page.text


def test_incidents_and_tables_come_most_urgent_first(shop):
    page = get(shop, "/")
    assert titles(page) == ["raw.orders is failing", "raw.clicks has a warning"]
    assert listed(page) == ["mart.orders", "raw.orders", "raw.clicks", "mart.users", "raw.new"]
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("query", "tables", "incidents"),
    [
        ({"q": "ORDERS raw"}, ["raw.orders"], 1),
        ({"q": "mart.*s"}, ["mart.orders", "mart.users"], 1),
        ({"tier": "3"}, ["raw.clicks"], 1),
        ({"owner": "mart@example.com", "status": "pass"}, ["mart.users"], 1),
        ({"q": "users"}, ["mart.users"], 0),
        ({"tier": "x", "page": "y", "incidents": "-4"}, [], 0),
    ],
)
def test_filters(shop, query, tables, incidents):
    page = get(shop, "/", **query)
    assert (listed(page), len(titles(page))) == (tables, incidents)


def test_pages_reach_every_table_and_keep_the_filter(rota):
    names = [f"s.t{number:03}" for number in range(120)]
    rota.watch(*names).report("fail", *names)
    pages = [get(rota, "/", q="s.t", page=number) for number in (1, 2, 99)]
    assert [name for page in pages for name in listed(page)] == names
    assert 'href="/?q=s.t&amp;page=2#tables"' in pages[0].text
    assert len(titles(pages[0])) == 10


def test_with_no_slack_each_alert_shows_as_it_would_be_sent(shop):
    shop.report("pass", "raw.orders", "mart.orders").wait()
    for path in ("/incidents/1", "/alerts"):
        text = get(shop, path).text
        assert "not sent: Slack is not configured" in text
        assert text.count("<h3>Recovered: raw.orders</h3>") == 2  # the edit and the reply


def test_a_tables_page_shows_its_incident_silence_and_neighbours(shop):
    silences.add(shop.store, "mart.*", "a backfill", shop.now + timedelta(hours=1))
    page = get(shop, "/table", name="mart.orders")
    assert (titles(page), listed(page)) == (["raw.orders is failing"], ["raw.orders"])
    assert "a backfill" in page.text
    assert "Not checked yet" in get(shop, "/table", name="raw.new").text


def test_a_refusal_shows_without_the_token(rota):
    with FakeSlack() as slack:
        rota.watch("a", slack=slack.bot | {"channel": "#typo"}).report("fail", "a").wait("3m")
    text = get(rota, "/incidents/1").text
    assert "#typo: channel_not_found" in text
    assert "waiting to be sent" in text
    assert TOKEN not in text


def test_names_stay_text(rota):
    name = "<script>alert(1)</script>"
    odd = table(name, owners=[name], tags=[name], checks=[{"type": "zero_rows", "name": name}])
    rota.watch(odd, table("b", upstream=[name])).report("fail", name, "b", message=name).wait()
    silences.add(rota.store, name, name, rota.now + timedelta(hours=1))
    for path in ("/", "/table", "/incidents", "/incidents/1", "/alerts"):
        page = get(rota, path, name=name, q=name)
        assert "&lt;script&gt;" in page.text
        assert "<script>" not in page.text


@pytest.mark.parametrize(
    ("path", "query", "status"),
    [
        ("/table", {"name": "nothing"}, 404),
        ("/incidents/77", {}, 404),
        ("/incidents/" + "9" * 30, {}, 404),
        ("/", {"q": "x" * 201}, 400),
    ],
)
def test_bad_addresses_are_refused(shop, path, query, status):
    assert get(shop, path, **query).status_code == status


def test_an_incident_ranks_by_the_highest_tier_that_it_breaks_on_a_standby_too(rota):
    cause, effect = table("cause", tier=3), table("effect", tier=1, upstream=["cause"])
    far = table("far", tier=1, source="lake")
    rota.watch(table("lesser", tier=2), cause, effect, far)
    rota.report("fail", "lesser", "cause", "effect")
    cut_off(rota, "far")
    expected = ["cause is failing", "Could not check source lake", "lesser is failing"]
    assert titles(get(rota, "/")) == expected
    rota.daemon_status = DaemonStatus
    assert titles(get(rota, "/")) == expected


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"owner": "gone@example.com", "tier": "1"}, "has the owner gone@example.com."),
        ({"tier": "4"}, "has tier 4."),
        ({"tier": "3", "q": "users"}, "has “users” in its name and tier 3."),
    ],
)
def test_a_filter_that_matches_nothing_is_named_and_stays_chosen(shop, query, words):
    text = get(shop, "/", status="fail", **query).text
    assert f"No watched table {words}" in text
    assert "No open incidents" not in text
    assert f'value="{query["tier"]}" selected' in text
    assert 'name="status" value="fail"' in text


def test_an_owner_may_be_in_any_letter_case(shop):
    page = get(shop, "/", owner="RAW@example.com")
    assert listed(page) == ["raw.orders"]
    assert 'value="raw@example.com" selected' in page.text


@pytest.mark.parametrize(
    ("name", "near"), [("orders", ["mart.orders", "raw.orders"]), ("raw.cliks", ["raw.clicks"])]
)
def test_an_unknown_table_leads_to_near_matches(shop, name, near):
    assert listed(get(shop, "/table", name=name)) == near


def test_incidents_are_listed_open_and_closed(rota):
    names = [f"t{number:02}" for number in range(30)]
    rota.watch(*names).report("fail", *names).wait()
    for name in names[2:]:
        rota.report("pass", name).wait("1s")
    rota.wait()

    def subjects(**query):
        return re.findall(r"</span> (t\d+)</a>", get(rota, "/incidents", **query).text)

    assert subjects() == ["t00", "t01", *names[:4:-1]]
    assert subjects(closed=2) == ["t00", "t01", "t04", "t03", "t02"]
    assert subjects(q="T0") == ["t00", "t01", *names[9:1:-1]]
    assert subjects(q="%") == []


def test_a_silenced_incident_says_why_nothing_was_sent(rota):
    rota.watch("a")
    silences.add(rota.store, "a", "a backfill", rota.now + timedelta(hours=1), author="ana")
    text = get(rota.report("fail", "a").wait(), "/incidents/1").text
    assert "Nothing was sent, since it is silenced" in text
    assert "Silenced by ana" in text


def test_a_source_outage_shows_its_tables_and_their_owners(shop):
    cut_off(shop, "mart.users")
    page = get(shop, "/incidents/3")
    assert sorted(listed(page)) == sorted(shop.tables)
    assert "Owned by mart@example.com and raw@example.com" in page.text


def test_an_edit_that_has_not_gone_out_is_shown_as_waiting(rota):
    with FakeSlack() as slack:
        rota.watch("a", slack=slack.bot).report("fail", "a").wait()
    text = get(rota.report("pass", "a").wait(), "/incidents/1").text
    assert "sent · its edit is waiting to be sent" in text


def test_each_incident_and_its_table_have_a_query_though_no_alert_had_one(rota):
    names, asked = [f"t{number}" for number in range(9)], []

    def write_query(table, *_):
        asked.append(table.name)
        return f"SELECT * FROM {table.name}"

    rota.watch(*names)
    silences.add(rota.store, "*", "a backfill", rota.now + timedelta(hours=1))
    rota.alerts = Alerts(rota.store, write_query)
    rota.watch(*names).report("fail", *names)
    for _ in range(4):
        rota.wait("1s").alerts.write_queries()
    assert "<pre>SELECT * FROM t8</pre>" in get(rota, "/incidents/9").text
    assert "<pre>SELECT * FROM t8</pre>" in get(rota, "/table", name="t8").text
    assert asked == names


def test_a_large_incident_is_shown_anew_when_it_changes(rota):
    effects = [table(f"t{number}", upstream=["cause"]) for number in range(40)]
    names = [each.name for each in effects]
    rota.watch("cause", *effects).report("fail", "cause", *names[1:], message="x" * 6_000).wait()
    assert "39 tables affected" in get(rota, "/incidents/1").text
    rota.report("fail", names[0]).wait()
    assert "40 tables affected" in get(rota, "/incidents/1").text


def test_a_table_shows_the_incident_that_it_shares_with_no_upstream(rota):
    settings = {"source": "prod", "partition": {"column": "day"}}
    rota.watch(*(Table.model_validate({"name": name, **settings}) for name in "ab"))
    statuses = {check.name: "pass" for check in rota.tables["a"].checks}
    rota.report(statuses | {"freshness": "fail", "zero_rows": "fail"}, "a", "b").wait()
    assert titles(get(rota, "/")) == ["a is failing"]
    assert (
        titles(get(rota, "/", q="b")) == titles(get(rota, "/table", name="b")) == ["a is failing"]
    )


def test_a_broken_store_is_explained(shop):
    def broken():
        raise StoreError("cannot use the store")

    shop.store.read = broken
    page = get(shop, "/")
    assert (page.status_code, "cannot use the store" in page.text) == (503, True)
