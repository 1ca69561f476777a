"""Programs written against a release keep working: its flags, arguments, config keys and JSON keys stay."""

from pathlib import Path

import pytest
from public_interface import public_interface


@pytest.mark.parametrize(
    "release", sorted((Path(__file__).parent / "releases").glob("*.txt")), ids=lambda p: p.stem
)
def test_nothing_released_is_gone_and_nothing_more_is_required(release):
    released, today = set(release.read_text().splitlines()), set(public_interface())
    # An argument that now takes several values still takes one.
    accepted = today | {fact.removesuffix("...") for fact in today}
    assert sorted(fact for fact in released - accepted if not fact.startswith("required")) == []
    names = {fact.partition(" ")[2] for fact in released}
    newly_required = [fact.partition(" ")[2] for fact in today - released if fact.startswith("required")]
    owners = {
        name: name.partition("(")[0] if "(" in name else name.rpartition(" ")[0] for name in newly_required
    }
    assert [name for name, owner in owners.items() if owner in names] == []
