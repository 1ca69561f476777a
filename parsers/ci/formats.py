"""This folder's formats. To add one, list it here."""

from ..format import Format
from .context import Context
from .steps import Steps

FORMATS: tuple[type[Format], ...] = (Steps, Context)
