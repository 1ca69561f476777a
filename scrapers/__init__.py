"""Queries to jobs, and jobs to bytes. Nothing here parses a log."""
