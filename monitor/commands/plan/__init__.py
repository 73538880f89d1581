"""The work behind `plan`."""
