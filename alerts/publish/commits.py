"""The commits of a range, with the pull requests that brought them in."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...core.errors import LogscanError
from ...scrapers.forge import Forge, ForgeCommit, PullRequestLink
from ...scrapers.http_errors import RefusedError

# In order of trust: PyTorch's trailer, a merge on GitHub, Gitea and GitLab, and a squashed pull request.
_NAMED_IN_MESSAGE = (
    r"(?m)^Pull Request resolved: \S+/{repo}/pull/([0-9]{{1,9}})\s*$",
    r"\AMerge pull request (?:'[^\n]*' \()?#([0-9]{{1,9}})\b",
    r"(?m)^See merge request {repo}!([0-9]{{1,9}})\s*$",
    r"\A[^\n]*\(#([0-9]{{1,9}})\)[ \r]*(?:\n|\Z)",
)


class CommitListing(NamedTuple):
    commits: list[ForgeCommit]  # oldest first
    total: int  # may be more than were listed


def commits_between(forge: Forge, base: str, head: str, limit: int = 30) -> CommitListing:
    """The first commits after `base`, up to `head`. Each that names no pull request costs a request."""
    for commit in (base, head):
        if not re.fullmatch(r"[0-9a-fA-F]{6,64}", commit):
            raise LogscanError(f"{commit!r} is not a commit's hash.")
    commits, total = forge.commits(base, head, limit)
    return CommitListing([_with_pull_request(forge, commit) for commit in commits[:limit]], total)


def _with_pull_request(forge: Forge, commit: ForgeCommit) -> ForgeCommit:
    patterns = (pattern.format(repo=re.escape(forge.repo)) for pattern in _NAMED_IN_MESSAGE)
    number = next((int(found[1]) for p in patterns if (found := re.search(p, commit.message))), None)
    if number is None:
        with suppress(RefusedError):  # Gitea's answer for a commit that was pushed directly
            number = forge.merged_by(commit.sha)
    if number is None:
        return commit
    return replace(commit, pull_request=PullRequestLink(number, forge.quiet_link(number)))
