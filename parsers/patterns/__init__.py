"""Users' formats: a regex whose named groups fill a measurement, or paths into a JSON document that do."""

from .compiled import PatternSet, RunawayPatternError, check_patterns
from .reader import PatternReader

__all__ = ["PatternReader", "PatternSet", "RunawayPatternError", "check_patterns"]
