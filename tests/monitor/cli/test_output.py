from os import terminal_size

from click import unstyle

from tablewatch.checks.results import Result, Status
from tablewatch.monitor.cli.output import result_lines
from tablewatch.monitor.model.runs import Cost, Run
from tests.rota import START, table

SCREEN = terminal_size((100, 24))
LONG_NAME = "relationships_fct_orders_customer_id__customer_id__ref_dim_customers_"


def run(name, status, message="fine", checks=("row_count", "schema")):
    results = (Result("prod", name, c, c, Status(status), 0, (), message, {}) for c in checks)
    return Run(table(name), START, tuple(results), Cost())


def shown(runs, screen=SCREEN):
    return [line.rstrip() for line in unstyle("\n".join(result_lines(runs, screen))).splitlines()]


def test_passes_do_not_push_a_failure_off_the_screen_but_a_pipe_gets_them():
    runs = [*(run(f"t{n}", "pass") for n in range(20)), run("orders", "fail", "short", ["size"])]
    assert shown(runs)[:3] == ["STATUS  TABLE   CHECK  MESSAGE", "fail    orders  size   short", ""]
    assert shown(runs[:-1])[0].startswith("20 tables: 40 pass")
    assert sum(line.startswith("pass") for line in shown(runs, None)) == 40
    assert sum(line.startswith("pass") for line in shown(runs[:3])) == 6


def test_one_error_in_many_checks_is_told_once():
    runs = [*(run(f"t{n}", "error", "bad password") for n in range(20)), run("x", "error", "gone")]
    assert shown(runs)[1:4] == [
        "error   20 tables  40 checks  bad password",
        "error   x          2 checks   gone",
        "",
    ]


def test_a_long_name_moves_only_its_own_message():
    runs = [run("orders", "fail", "17 rows have no customer", ["schema", LONG_NAME])]
    assert shown(runs)[1:4] == [
        "fail    orders  schema  17 rows have no customer",
        f"fail    orders  {LONG_NAME}",
        "                        17 rows have no customer",
    ]
    assert shown(runs, None)[2].endswith(f"{LONG_NAME}  17 rows have no customer")
