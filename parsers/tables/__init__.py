"""Tables of results: CSV, TSV, Markdown, aligned text, pasted rows, JSON and Parquet."""

from .options import TableOptions

__all__ = ["TableOptions"]
