"""What the CI job that logscan runs in says of itself."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .endpoints import setting


def base_of_job() -> tuple[str | None, str | None, str | None]:
    """The base commit, base branch and head branch of the pull request that this CI job runs for."""
    with suppress(LookupError, TypeError, AttributeError):
        pull = job_event()["pull_request"]
        return str(pull["base"]["sha"]), pull["base"].get("ref"), (pull.get("head") or {}).get("ref")
    with suppress(LookupError, TypeError):
        queued = job_event()["merge_group"]
        return str(queued["base_sha"]), str(queued["base_ref"]).removeprefix("refs/heads/"), None
    # A merged-results pipeline runs on the target's tip, any other on the merge base.
    commit = setting("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or setting("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    base = setting("GITHUB_BASE_REF") or setting("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    head = setting("GITHUB_HEAD_REF") or setting("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
    return commit or None, base or None, head or None


def job_event() -> Any:
    try:
        return json.loads(Path(setting("GITHUB_EVENT_PATH")).read_bytes())
    except (OSError, ValueError):
        return {}
