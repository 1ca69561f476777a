"""What the worker raises for its parent to explain."""


class Refusal(Exception):
    """The request cannot be met here. Its arguments are a kind that worker_runs.py knows, and a message."""
