import pytest

from tests.integration.faults.rig import Clock, Lake
from tests.slack import FakeSlack


@pytest.fixture
def lake(tmp_path):
    lake = Lake(tmp_path)
    lake.write("t")
    return lake


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def slack():
    with FakeSlack() as slack:
        yield slack
