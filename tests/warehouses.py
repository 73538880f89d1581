"""Somewhere for tests to put tables. Each engine has a class with `source` and `write`."""

import shutil

import duckdb
import pyarrow.compute as pc
import pyarrow.parquet as pq


class DuckDBWarehouse:
    def __init__(self, folder):
        self.path = folder / "warehouse.duckdb"
        self.source = {"type": "duckdb", "path": str(self.path)}

    def connect(self):
        return duckdb.connect(self.path, config={"autoinstall_known_extensions": False})

    def write(self, name, data, partition_by=None):
        """Creates or replaces a table from Arrow data, and returns its name in a configuration."""
        with self.connect() as connection:
            connection.register("data", data)
            connection.execute(f'CREATE OR REPLACE TABLE "{name}" AS FROM data')
        return f"main.{name}"


class ParquetWarehouse:
    def __init__(self, folder):
        self.path = folder / "lake"
        self.path.mkdir()
        self.source = {"type": "parquet", "path": str(self.path)}

    def write(self, name, data, partition_by=None):
        root = self.path / name
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        if partition_by is None or not data.num_rows:
            pq.write_table(data, root / "part-0.parquet")
            return name
        for value in set(data[partition_by].to_pylist()):
            column = pc.field(partition_by)
            rows = data.filter(column.is_null() if value is None else column == value)
            folder = root / f"{partition_by}={value or '__HIVE_DEFAULT_PARTITION__'}"
            folder.mkdir()
            pq.write_table(rows.drop_columns(partition_by), folder / "part-0.parquet")
        return name
