"""`bisect`: finds the commit or build behind a change, by re-running candidates."""
