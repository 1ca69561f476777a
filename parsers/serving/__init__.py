"""Benchmarks of inference servers and runtimes."""

from ..format import Format

FORMATS: tuple[type[Format], ...] = ()
