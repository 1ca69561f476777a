"""Local re-runs: plan, worker processes, verdict."""
