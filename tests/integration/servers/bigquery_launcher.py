"""Starts local-bigquery with DuckDB extensions from installed wheels, so it downloads nothing.

Runs in the emulator's own Python, in its scratch folder.
"""

from importlib.resources import files
from pathlib import Path

import duckdb
from local_bigquery.cli import main

SETTINGS = {
    "extension_directory": str(Path("extensions").resolve()),
    "autoinstall_known_extensions": False,
}
open_database = duckdb.connect


def open_offline(*args, **options):
    # The emulator's own config sets TimeZone, which at connect time tries to download icu.
    database = open_database(*args, **options | {"config": SETTINGS})
    for extension in ("ducklake", "spatial"):
        wheel = files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        database.install_extension(str(wheel / f"{extension}.duckdb_extension"))
        database.load_extension(extension)
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


if __name__ == "__main__":
    duckdb.connect = open_offline
    main()
