"""Brings the record of a re-run from store format 1 up to date. A store of format 2 can hold such records."""

from typing import Any


def upgrade_rerun(record: dict[str, Any]) -> dict[str, Any]:
    """Adds what a stored baseline is read for. A newer record is returned as it is."""
    if "env" in record or "plan" not in record:
        return record
    plan, replicates = record["plan"], record["replicates"]
    if not (plan.get("command") or plan.get("factory") or plan.get("harness")):
        # A replicate's warnings are shown whenever it serves as a baseline.
        warning = (
            f"{record['id']} ran an older definition of {plan['model']}, whose numbers differ. Run it again."
        )
        replicates = [one | {"warnings": [*one.get("warnings", ()), warning]} for one in replicates]
    return record | {
        "params": {},
        "env": {},
        "folder": None,
        "plan": plan | {"needs_harness": bool(plan.get("harness"))},
        "replicates": replicates,
    }
