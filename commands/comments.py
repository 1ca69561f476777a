"""`check --comment`, whose pull request may be left out."""

import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core.errors import LogscanError

if TYPE_CHECKING:
    from ..alerts.publish.targets import PullRequest
    from ..reports.view import Block

_PULL_REQUEST = re.compile(
    r"\S*[#!][0-9]*|https?://\S+/(pulls?|merge_requests)/[0-9]+(/files|/diffs)?/?([?#].*)?|"
)

log = logging.getLogger(__name__)


def with_comment_value(args: list[str]) -> list[str]:
    """Gives a bare --comment an empty value, since the parser has no flags whose value is optional."""
    last = args.index("--") if "--" in args else len(args)
    return [
        "--comment="
        if word == "--comment"
        and n < last
        and (n + 1 == len(args) or not _PULL_REQUEST.fullmatch(args[n + 1]))
        else word
        for n, word in enumerate(args)
    ]


def comment_target(comment: str | None) -> "PullRequest | None":
    """Checked before the work, so that a mistyped name is a usage error."""
    if comment is None:
        return None
    from ..alerts.publish.targets import pull_request_named, pull_request_of_job

    if comment:
        return pull_request_named(comment)
    try:
        target = pull_request_of_job()
    except LogscanError as error:
        log.warning(f"no comment is posted, since this job's pull request cannot be told: {error}")
        return None
    if target is None:
        log.info(
            "No comment is posted, since this is no pull request's job. Name one: --comment OWNER/REPO#N."
        )
    return target


def post_comment(
    target: "PullRequest", blocks: "Sequence[Block]", key: str | None, failed: bool
) -> str | None:
    """Returns why nothing was posted, or None. It never raises, so that the check's exit code stands."""
    from ..alerts.publish.comments import keep_comment
    from ..alerts.publish.targets import attempt_of_job, job_footer

    job = attempt_of_job()
    key = job.name if key is None else key
    try:
        with target.repository.connect() as forge:
            post = keep_comment(
                forge, target.number, [*blocks, *job_footer(key)], key, job=job, failed=failed
            )
    except LogscanError as error:
        return f"cannot comment on {target}: {str(error).rstrip('.')}."
    log.info(f"The comment on {target} is up to date: {post.url}")
    return None
