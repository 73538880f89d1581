"""Builds SQL for measures once, for every engine."""
