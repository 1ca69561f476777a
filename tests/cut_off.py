"""What a file that ends too early may give."""

import re

from parsed import measurements


def assert_no_cut_gives_a_wrong_row(text, step=7):
    """Each value is one that the whole text gives that model and metric, or a number that it prints whole."""
    whole = measurements(text)
    printed = {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", text)}
    known = {m.value for m in whole} | {sample for m in whole for sample in m.samples or ()}
    names = {m.model for m in whole}
    assert whole
    for end in range(0, len(text), step):
        for m in (m for m in measurements(text[:end]) if m.status != "incomplete"):
            assert m.model in names and set(m.samples or [m.value]) <= known | printed, (text[:end][-80:], m)
