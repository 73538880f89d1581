"""Prometheus and StatsD metrics: the daemon's own, and those that an Airflow sends it."""
