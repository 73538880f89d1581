import pytest

from tests.contract import EngineContract
from tests.lakehouses import IcebergWarehouse


@pytest.fixture
def warehouse(tmp_path):
    return IcebergWarehouse(tmp_path)


class TestContract(EngineContract):
    seeds = 1
