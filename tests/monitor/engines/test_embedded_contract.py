import pytest

from tablewatch.monitor.engines.embedded import batches, large_keys
from tablewatch.monitor.engines.parquet import footers, parts
from tests.contract import EngineContract
from tests.warehouses import DuckDBWarehouse, ParquetWarehouse


class TestDuckDB(EngineContract):
    @pytest.fixture
    def warehouse(self, tmp_path):
        return DuckDBWarehouse(tmp_path)


class TestParquet(EngineContract):
    @pytest.fixture
    def warehouse(self, tmp_path):
        return ParquetWarehouse(tmp_path)


class TestManyLargeFiles(TestParquet):
    @pytest.fixture(autouse=True)
    def _lower_thresholds(self, monkeypatch):
        monkeypatch.setattr(footers, "_LEAST_BYTES", 0)
        monkeypatch.setattr(footers, "_MOST_FILES", 2)
        monkeypatch.setattr(parts, "_FILES_PER_PART", 2)


class TestLargeTables(TestDuckDB):
    """With the thresholds lowered, small tables take every path that large ones do."""

    @pytest.fixture(autouse=True)
    def _lower_thresholds(self, monkeypatch):
        monkeypatch.setattr(batches, "_SMALL_ROWS", 0)
        monkeypatch.setattr(large_keys, "_MOST_COUNTED", 3)
        monkeypatch.setattr(large_keys, "_CHUNK_ROWS", 4)
        monkeypatch.setattr(large_keys, "_MOST_SORTED", 7)
        monkeypatch.setattr(large_keys, "_MOST_LISTED_HASHES", 1)
        monkeypatch.setattr(large_keys, "_GLIMPSE_ROWS", 10)
