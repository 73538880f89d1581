# Questions to ask of the flights. Copy this beside the data that prepare.py writes.
sources:
  warehouse: {type: duckdb, path: flights.duckdb}  # or {type: parquet, path: lake}
tables:
  - name: flights
    partition: {columns: [year, month, day], every: day, lookback: 365}
    checks:
      - zero_rows
      - {type: duplicates, name: flight_number, scope: table, key: [year, month, day, carrier, flight]}
      - {type: duplicates, name: with_origin, scope: table, key: [year, month, day, carrier, flight, origin]}
      - {type: duplicates, name: plane_hour, scope: table, key: [time_hour, tailnum]}
      - {type: duplicates, name: known_plane_hour, scope: table, key: [time_hour, tailnum], ignore_null_keys: true}
      - {type: row_count, name: departures, min: 500, where: dep_time IS NOT NULL}
