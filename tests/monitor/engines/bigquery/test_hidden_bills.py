"""Tables whose dry run does not tell what a query will cost."""

import json

import pytest

from tablewatch.monitor.commands.session import open_session
from tests.contract import DAILY, EVENTS, FOUR_CHECKS, NOW, events
from tests.monitor.engines.bigquery.storage import LEAST

MIB = 2**20
KEYED = FOUR_CHECKS[3:]


def spent(project):
    with open_session(project.path, NOW) as session:
        return session.runner.engines.get("main").billing.budget().spent


def test_row_level_security_hides_no_other_bill_and_counts_as_its_partitions(project, fake, daily):
    fake.bytes_per_row = 10 * MIB
    names = [daily("d.a"), daily("d.secured", days=range(1, 31)), daily("d.z")]
    fake.tables["d.secured"].row_level_security = True
    project.configure(*({"name": name, "partition": DAILY, "checks": KEYED} for name in names))
    assert project.check().exit_code == 0
    jobs = sorted(job.tables for job in fake.take_jobs())
    assert jobs == [["d.PARTITIONS"], ["d.a", "d.z"], ["d.secured"]]
    assert spent(project) == 3 * LEAST + 7 * 3 * fake.bytes_per_row


@pytest.mark.parametrize(("readable", "counted"), [(True, 210 * MIB), (False, 100 * 2**30)])
def test_a_view_with_a_hidden_bill_counts_as_its_tables(project, fake, daily, readable, counted):
    fake.bytes_per_row = 10 * MIB
    fake.tables[daily("d.secured")].row_level_security = True
    fake.create("d.v", EVENTS, type="VIEW").sources = ["d.secured"]
    if not readable:
        fake.fail("tables.get", 403, "accessDenied", about="secured")
    assert project.configure({"name": "d.v", "checks": KEYED}).check().exit_code == 0
    assert spent(project) == counted


def test_views_of_external_tables_and_the_jobs_beside_them_keep_to_the_cap(project, fake):
    fake.bytes_per_value = 15 * MIB
    fake.create("files.e", EVENTS, type="EXTERNAL")
    for number in range(6):
        view = fake.create(f"d.v{number}", EVENTS, type="VIEW")
        view.sources = ["files.e"] if number < 4 else []
        fake.load(view.name, events([30]), NOW)
    project.source["max_bytes_per_day"] = "200MiB"
    report = project.configure({"name": "d.*", "checks": KEYED}).check()
    assert [result["status"] for result in report.results].count("pass") == 2
    assert sum(job.billed for job in fake.take_jobs()) == spent(project) == 180 * MIB


@pytest.mark.parametrize("pending", [True, False])
def test_change_data_capture_is_read_seldom_and_plan_says_why(project, fake, daily, pending):
    key = {"tableConstraints": {"primaryKey": {"columns": ["id"]}}}
    daily("d.keyed", **key)
    if pending:
        fake.stream(daily("d.mirror", **key), events([30]), NOW)
    else:
        daily("d.mirror", maxStaleness="0-0 0 0:15:0", **key)
    with open_session(project.configure("d.*").path, NOW) as session:
        seconds = {table.name: table.check_every.total_seconds() for table in session.select([])}
    assert seconds == {"d.keyed": 600, "d.mirror": 6 * 3_600}
    plans = json.loads(project.invoke("plan", "--format", "json").stdout)["tables"]
    warnings = {plan["table"]: plan["warnings"] for plan in plans}
    assert warnings["d.keyed"] == []
    assert "billed for the whole table" in warnings["d.mirror"][0]
