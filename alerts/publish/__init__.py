"""Sends a report to people: as a comment, an issue or a chat message."""
