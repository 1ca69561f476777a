"""Reads the history that a command analyses. `analysis/` itself reads no store."""
