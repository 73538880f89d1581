"""Turns a real Airflow's StatsD into `airflow_*` series."""
