"""The archive of raw logs, and the Parquet tables derived from it."""
