"""What to measure and how to judge it. Pure: no I/O and no clock."""
