"""Benchmarks of inference servers and runtimes."""
