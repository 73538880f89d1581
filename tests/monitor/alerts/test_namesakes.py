"""An incident outlasts the change of name that a namesake's coming or going brings."""

import pytest

from tablewatch.monitor.discovery.references import linked
from tablewatch.monitor.triage import incidents
from tablewatch.monitor.triage.respond import acknowledge
from tests.rota import table

OWN = [table("orders"), table("daily sales", upstream=["orders"])]
OTHERS = [table("orders", source="dev"), table("daily sales", source="dev")]


def watch(rota, tables, restart=False):
    if restart:
        rota.alerts = None
    return rota.watch(*linked(tables).values())


def own_names(rota):
    return [name for name, each in rota.tables.items() if each.source == "prod"]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("before", "after"), [(OWN, OTHERS + OWN), (OTHERS + OWN, OWN)])
def test_an_acknowledged_incident_goes_on_with_only_an_edit(rota, slack, before, after, restart):
    cause, effect = own_names(watch(rota, before))
    rota.report("fail", cause).wait().skip(hours=2).report("fail", effect).wait()
    acknowledge(rota.by("ann"), 1)
    posted = len(rota.follow_actions().wait("1h", "5m").slack.posts)

    cause, effect = own_names(watch(rota, after, restart))
    rota.wait().report("fail", cause, effect).wait("1h", "5m")
    (incident,) = incidents.listed(rota.store, rota.now, closed_too=True)
    assert (incident.subject, incident.affected) == (cause, [effect])
    assert incident.acknowledgement.author == "ann"
    assert len(slack.posts) == posted
    assert slack.threads[0].text.startswith(f"🔴 {cause} is failing")

    rota.report("pass", cause, effect).wait()
    assert slack.threads[0].text.startswith(f"✅ Recovered: {cause}")


def test_the_namesake_that_stays_does_not_inherit_an_incident(rota, slack):
    watch(rota, OWN + OTHERS).report("fail", "prod:orders").wait()
    watch(rota, OTHERS).wait()
    assert "prod:orders is no longer watched" in slack.threads[0].text
    assert not rota.status.open_incidents


def test_a_fault_that_returns_under_the_new_name_is_flapping(rota, slack):
    watch(rota, OWN).report("fail", "orders").wait().report("pass", "orders").wait()
    watch(rota, OWN + OTHERS).report("fail", "prod:orders").wait()
    assert len(slack.threads) == 1
    assert "It is back" in slack.posts[-1].text


def test_an_outage_goes_on_when_the_table_that_showed_it_is_renamed(rota, slack):
    watch(rota, OWN)
    for _ in range(3):
        rota.report("error", "orders", unreachable=True).wait()
    watch(rota, OWN + OTHERS).wait()
    assert len(slack.posts) == 1
    assert rota.status.open_incidents == {"error": 1}
