"""The unit and its script under a real systemd, installed by the manual's own steps."""

import json
import re
import shlex

import duckdb
import pytest
import yaml

from tests.integration.servers.machine import IMAGE, Machine
from tests.integration.servers.process import CHECKOUT, output_of, program

MANUAL = (CHECKOUT / "docs/deployment.md").read_text()
WAREHOUSE = "/srv/data/warehouse.duckdb"
PYTHON = "/opt/tablewatch/bin/python"
DROP_IN = "/etc/systemd/system/tablewatch.service.d/override.conf"
CONFIG = "/etc/tablewatch/tablewatch.yaml"
PASSWORD = "p@ss/w:rd #1 %x"
FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"


def from_manual(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


class Service:
    """tablewatch.service, as an operator sees it."""

    def __init__(self, machine, data):
        """`data` is the folder that the container has at /srv/data."""
        self.data = data
        self.run, self.wait_for = machine.run, machine.wait_for
        self.wait_until = machine.nspawn.wait_until

    def show(self, name):
        return self.run(f"systemctl show --property={name} --value tablewatch").strip()

    def write(self, path, text):
        self.run(f"install -D -m 644 /dev/stdin {path}.new; mv {path}.new {path}", input=text)

    def edit(self, text):
        """What `systemctl edit` does."""
        self.write(DROP_IN, text)
        self.run("systemctl daemon-reload")

    def configure(self, *tables, **sources):
        sources = sources or {"warehouse": {"type": "duckdb", "path": WAREHOUSE}}
        self.write(CONFIG, yaml.safe_dump({"sources": sources, "tables": list(tables)}))

    def journal(self, priority="info"):
        """The daemon's lines since it last started."""
        match = f"_SYSTEMD_INVOCATION_ID={self.show('InvocationID')}"
        return self.run(f"journalctl --output=cat --priority={priority} {match}")

    def get(self, path):
        return self.run(shlex.join([PYTHON, "-c", FETCH, f"http://127.0.0.1:9877{path}"]))

    def result(self, table, kind):
        """The result of a table's check of this type, once there is one."""

        def find():
            results = json.loads(self.get("/api/results"))["results"]
            return next((r for r in results if (r["table"], r["type"]) == (table, kind)), None)

        return self.wait_until(find)


def fill(folder):
    """With the data, and with all that pip needs, since the container has no network."""
    [python] = IMAGE.glob("usr/lib/python3.*")
    output_of(program("uv"), "build", "--wheel", "--out-dir", folder / "opt", CHECKOUT)
    output_of(
        *(program("uv"), "pip", "install", "--compile-bytecode", "--extra=postgres"),
        *("--requirements=pyproject.toml", "--constraints=constraints.txt"),
        f"--python-version={python.name.removeprefix('python')}",
        f"--target={folder}/opt/tablewatch/lib/{python.name}/site-packages",
        cwd=CHECKOUT,
    )
    (folder / "data").mkdir()
    with duckdb.connect(folder / "data/warehouse.duckdb") as warehouse:
        warehouse.execute(
            "CREATE TABLE orders AS SELECT range AS id, DATE '2020-01-01' AS day FROM range(1000)"
        )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    fill(folder)
    folders = {"/opt": folder / "opt", "/srv/data": folder / "data"}
    with Machine.boot(folder / "console", folders) as machine:
        checkout = machine.path("/root")
        output_of("cp", "--recursive", "deploy", "constraints.txt", checkout, cwd=CHECKOUT)
        steps = from_manual("sh").replace('".[all]"', "--no-index /opt/*.whl")
        machine.run(f"cd /root\n{steps}\ncp --archive {CONFIG} /root")
        yield Service(machine, folder / "data")


@pytest.fixture
def service(installed):
    """Newly started, as the manual leaves it."""
    installed.run(f"systemctl stop tablewatch; rm -f {DROP_IN}; systemctl daemon-reload")
    installed.run(f"cp --archive /root/tablewatch.yaml {CONFIG}; systemctl start tablewatch")
    yield installed
    print(installed.run("journalctl --unit=tablewatch --lines=20"))  # shown after a failure


def test_systemd_finds_no_fault_and_little_exposure(installed):
    assert installed.run("systemd-analyze verify tablewatch.service 2>&1") == ""
    report = installed.run("systemd-analyze security tablewatch.service")
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.0


def test_it_serves_once_started_feeds_the_watchdog_and_stops_cleanly(service):
    assert service.get("/readyz").strip() == "ok"
    assert service.result("main.orders", "schema")["status"] == "pass"
    fed = service.show("WatchdogTimestampMonotonic")
    service.wait_until(lambda: service.show("WatchdogTimestampMonotonic") != fed)
    assert service.journal().startswith("info    serving http://127.0.0.1:9877\n")
    assert service.journal("warning") == ""

    service.run("systemctl stop tablewatch")
    ending = [service.show(name) for name in ("ActiveState", "Result", "ExecMainStatus")]
    assert ending == ["inactive", "success", "0"]


def test_a_frozen_daemon_is_killed_and_started_again(service):
    service.edit("[Service]\nWatchdogSec=8\nRestartSec=0\n")
    service.run("systemctl restart tablewatch; systemctl kill --signal=STOP tablewatch")
    service.edit("[Service]\nRestartSec=0\n")  # for the next start
    service.wait_until(lambda: service.show("NRestarts") != "0")
    service.wait_for("systemctl is-active tablewatch")
    journal = service.run("journalctl --unit=tablewatch")
    assert "Failed with result 'watchdog'" in journal
    assert "most recent call first" in journal
    assert service.get("/readyz").strip() == "ok"


def test_a_reload_is_made_or_else_its_refusal_is_shown(service):
    process = service.show("MainPID")
    service.run("systemctl reload tablewatch")
    service.wait_until(lambda: "reloaded /etc/tablewatch" in service.journal())

    service.configure({"name": "main.orders", "tier": "high"})
    service.run("systemctl reload tablewatch")
    assert f"old configuration: {CONFIG}:" in service.wait_until(lambda: service.show("StatusText"))
    assert CONFIG in service.wait_until(lambda: service.journal("err"))
    assert service.result("main.orders", "schema")["status"] == "pass"

    service.configure({"name": "main.orders", "checks": [{"type": "not_null", "column": "id"}]})
    service.run("systemctl reload tablewatch")
    assert service.result("main.orders", "not_null")["status"] == "pass"
    service.wait_until(lambda: not service.show("StatusText"))
    assert service.show("MainPID") == process


def test_the_sandbox_is_in_force(service):
    process = service.show("MainPID")
    status = service.run(f"cat /proc/{process}/status").splitlines()
    assert {"CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status)
    assert service.run(f"stat --format=%U /proc/{process}") == "tablewatch\n"

    folders = "/etc/tablewatch /opt/tablewatch /srv/data /var/lib /var/lib/tablewatch"
    writable = f"nsenter --target={process} --mount find {folders} -maxdepth 0 -writable"
    assert service.run(writable) == "/var/lib/tablewatch\n"

    service.run(f"install -m 644 {WAREHOUSE} /home; install -m 644 {WAREHOUSE} /tmp")
    service.configure(
        *({"name": "orders", "source": name, "checks": ["schema"]} for name in ("home", "tmp")),
        home={"type": "duckdb", "path": "/home/warehouse.duckdb"},
        tmp={"type": "duckdb", "path": "/tmp/warehouse.duckdb"},
    )
    service.run("tablewatch check")
    for name in ("home", "tmp"):
        service.wait_until(lambda name=name: f"check 1 table in {name}" in service.journal())


def test_a_duckdb_writer_is_waited_for_and_never_fails(service):
    service.run("cp /srv/data/warehouse.duckdb /srv/data/busy.duckdb")
    check = {"type": "row_count", "min": 1}
    service.configure(
        {"name": "orders", "source": "busy", "check_every": "1s", "checks": [check]},
        busy={"type": "duckdb", "path": "/srv/data/busy.duckdb", "lock_wait": "1s"},
    )
    assert service.result("orders", "row_count")["value"] == 1000
    for _ in range(20):
        with duckdb.connect(service.data / "busy.duckdb") as writer:
            writer.execute("INSERT INTO orders (id) VALUES (0)")
    with duckdb.connect(service.data / "busy.duckdb") as writer:
        writer.execute("INSERT INTO orders (id) VALUES (0)")
        service.wait_until(lambda: "waiting for a writer to leave busy" in service.journal())
    service.wait_until(lambda: service.result("orders", "row_count")["value"] == 1021)
    assert service.journal("warning") == ""


def test_a_large_query_spills(service):
    with duckdb.connect(service.data / "large.duckdb") as large:
        large.execute("CREATE VIEW events AS SELECT sha256(range::TEXT) AS id FROM range(2000000)")
    query = "SELECT id FROM {{ table }} GROUP BY id HAVING count(*) > 1"
    service.configure(
        {
            "name": "events",
            "source": "large",
            "checks": [{"type": "sql", "name": "s", "query": query}],
        },
        large={"type": "duckdb", "path": "/srv/data/large.duckdb", "memory_limit": "128MiB"},
    )
    assert service.result("events", "sql")["status"] == "pass"
    counters = service.run(f"cat /proc/{service.show('MainPID')}/io")
    assert int(re.search(r"wchar: (\d+)", counters)[1]) > 20e6


def test_duckdb_has_a_home_folder_and_its_time_zones(service):
    with duckdb.connect(service.data / "home.duckdb") as database:
        database.execute("""
            CREATE VIEW home AS SELECT timezone('Asia/Tokyo', now()) AS now_in_tokyo
            WHERE current_setting('secret_directory') LIKE '/var/lib/tablewatch/%'
                AND NOT EXISTS (FROM duckdb_secrets())
        """)
    service.configure(
        {"name": "home", "checks": [{"type": "row_count", "min": 1}]},
        home={"type": "duckdb", "path": "/srv/data/home.duckdb"},
    )
    assert service.result("home", "row_count")["value"] == 1


def test_postgresql_takes_its_password_from_a_credential(service):
    service.run(
        "cd /; sudo -u postgres psql --set=ON_ERROR_STOP=1",
        input=f"""
        CREATE ROLE watch LOGIN PASSWORD '{PASSWORD}';
        CREATE TABLE sales AS SELECT generate_series(1, 70) AS id;
        GRANT SELECT ON sales TO watch;
        """,
    )
    service.run("systemctl stop tablewatch")
    service.run("install -D -m 600 /dev/stdin /etc/credstore/PGPASSWORD", input=f"{PASSWORD}\n")
    port = service.run("pg_lsclusters --no-header").split()[2]
    url = f"postgresql://watch@127.0.0.1:{port}/postgres"
    service.configure(
        {"name": "sales", "source": "pg", "checks": [{"type": "row_count", "min": 1}]},
        pg={"type": "postgres", "url": url, "password": "${PGPASSWORD}"},
    )
    assert "no credential of that name" in service.run("tablewatch validate 2>&1 || true")
    service.edit(from_manual("ini"))
    assert "70 rows" in service.run("sudo tablewatch check")

    service.run("systemctl start tablewatch")
    assert service.result("sales", "row_count")["value"] == 70
    environment = service.run(f"cat /proc/{service.show('MainPID')}/environ")
    assert PASSWORD not in environment + service.run("journalctl")


def test_the_script_shares_the_services_store_and_leaves_nothing_behind(service):
    service.result("main.orders", "schema")
    service.run("sudo tablewatch silence main.orders --for=1h --reason='a planned move'")
    service.wait_until(lambda: "a planned move" in service.get("/"))
    assert service.run("sudo tablewatch check --no-such-option || echo $?") == "2\n"
    assert service.run("find /var/lib/tablewatch /etc/tablewatch ! -user tablewatch") == ""
    assert service.run("ls -A /etc/tablewatch") == "tablewatch.yaml\n"
    assert service.run("find /run -maxdepth 1 -name 'tablewatch.*'") == ""


def test_the_script_passes_on_a_google_key_and_a_request_to_stop(service):
    service.run("install -D -m 600 /dev/stdin /etc/credstore/google.json", input="{}")
    service.edit(from_manual("ini"))
    service.configure({"name": "orders", "partition": {"column": "day"}})
    wait = "tablewatch wait orders --partition=2020-01-02"
    script = service.run(f"{wait} >/root/waiting 2>&1 & echo $!").strip()
    service.wait_for("grep 'waiting for' /root/waiting")
    children = "cat /proc/{0}/task/{0}/children"
    runuser = service.run(children.format(script)).strip()
    command = service.run(children.format(runuser)).strip()
    environment = service.run(f"cat /proc/{command}/environ")
    key = re.search("GOOGLE_APPLICATION_CREDENTIALS=([^\0]+)", environment)[1]
    assert service.run(f"sudo -u tablewatch cat {key}") == "{}"

    service.run(f"kill {script}")
    service.wait_for(f"! test -e /proc/{command} && ! test -e {key}")
