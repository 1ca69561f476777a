"""Judging new results: `check`, `compare` and `threshold`."""
