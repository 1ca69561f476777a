"""Typed results to terminal text, JSON, CSV, Markdown and HTML."""
