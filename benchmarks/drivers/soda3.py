"""The job on Soda Core 3, with its built-in checks. Prints the failures as JSON."""

import json
import sys

from soda.scan import Scan

job = json.loads(sys.argv[1])
first, last = job["days"][0], job["days"][-1]
checks = [
    {f"row_count >= {job['min_rows']}": {"name": "short", "filter": f"submission_date = '{last}'"}},
    {"freshness(submission_timestamp) < 36h": {"name": "stale"}},
    {
        f"days = {len(job['days'])}": {
            "name": "missing",
            "days expression": "count(DISTINCT submission_date)"
            f" FILTER (submission_date BETWEEN '{first}' AND '{last}')",
        }
    },
    {
        "duplicate_count(submission_date, document_id) = 0": {
            "name": "duplicates",
            "samples limit": 0,
        }
    },
]
scan = Scan()
scan.disable_telemetry()
scan.set_data_source_name("bench")
connection = {"type": "duckdb", "path": job["database"], "read_only": True}
scan.add_configuration_yaml_str(json.dumps({"data_source bench": connection}))
scan.add_variables({"NOW": "2026-07-01 12:00:00"})
scan.add_sodacl_yaml_str(json.dumps({f"checks for {table}": checks for table in job["tables"]}))
scan.execute()
scan.assert_no_error_logs()
outcomes = scan.get_scan_results()["checks"]
print(json.dumps([f"{c['table']}.{c['name']}" for c in outcomes if c["outcome"] != "pass"]))
