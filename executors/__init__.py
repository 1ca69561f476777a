"""Executors: threads, forked processes and Dask."""
