from types import SimpleNamespace

import pytest

from tablewatch.checks.causes.measures import Differences
from tablewatch.checks.periods import ALL, UNDATED
from tablewatch.monitor.engines.embedded.narrowings import Narrowings

COMPARISON = Differences(("id",), ("status",))


def scan(table="a", fingerprint="1", spans=(ALL,)):
    layout = SimpleNamespace(fingerprint_of=lambda _: fingerprint)
    return SimpleNamespace(
        table=SimpleNamespace(id=table), layout=layout, needs={COMPARISON: spans}
    )


@pytest.mark.parametrize(
    ("screened", "compared", "filters"),
    [
        (scan(), scan(), ("id = 1",)),
        (scan(), scan(table="b"), None),
        (scan(), scan(fingerprint="2"), None),
        (scan(), scan(spans=(ALL, UNDATED)), None),
        (scan(fingerprint=None), scan(fingerprint=None), None),
    ],
)
def test_a_condition_holds_only_for_the_rows_that_were_screened(screened, compared, filters):
    narrowings = Narrowings()
    narrowings.note(screened, COMPARISON.repeats, [ALL], "id = 1")
    narrowed = narrowings.applied_to(compared, COMPARISON)
    assert (narrowed and narrowed.filters) == filters


def test_old_conditions_make_way_for_new_ones():
    narrowings = Narrowings()
    for table in range(1_001):
        narrowings.note(scan(table), COMPARISON.repeats, [ALL], "id = 1")
    assert narrowings.applied_to(scan(0), COMPARISON) is None
    assert narrowings.applied_to(scan(1_000), COMPARISON)
