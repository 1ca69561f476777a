"""General benchmark tools."""

from ..format import Format
from .pytest_table import PytestTable

FORMATS: tuple[type[Format], ...] = (PytestTable,)
