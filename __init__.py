"""Benchmark history from CI logs."""

__version__ = "0.1.0"
