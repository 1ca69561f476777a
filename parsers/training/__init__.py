"""Training loops and collective communication."""

from ..format import Format

FORMATS: tuple[type[Format], ...] = ()
