"""One line of a tool's own CSV."""

import csv

from .format import UnreadableError


def csv_cells(text: str, separator: str = ",") -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator))
    except csv.Error as error:
        raise UnreadableError(str(error)) from None
