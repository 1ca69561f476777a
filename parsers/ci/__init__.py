"""What a CI service prints around a job's output. These give no results."""

from ..format import Format
from .context import Context
from .steps import Steps

FORMATS: tuple[type[Format], ...] = (Steps, Context)
