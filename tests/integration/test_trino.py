import pytest

from tests.contract import EngineContract
from tests.integration.lakehouses import TrinoWarehouse


@pytest.fixture
def hive(trino_server):
    return TrinoWarehouse(trino_server, "hive")


@pytest.fixture
def iceberg(trino_server):
    return TrinoWarehouse(trino_server, "iceberg")


class TestHive(EngineContract):
    fingerprints = False  # it has them, at the price of one query a pass
    seeds = 1

    @pytest.fixture
    def warehouse(self, hive):
        return hive


class TestIceberg(EngineContract):
    seeds = 1

    @pytest.fixture
    def warehouse(self, iceberg):
        return iceberg
