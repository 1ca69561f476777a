"""Judging new results: `check` and `compare`."""
