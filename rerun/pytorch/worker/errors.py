"""What the worker raises for its parent to explain."""


class Refusal(Exception):
    """The request cannot be met here. Its arguments are a kind from the result's schema, and a message."""
