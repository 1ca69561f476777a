"""A CI job's comment on a pull request, kept up to date.

The jobs of a matrix can share a key, since GitHub and Gitea do not tell a job its matrix's values. So each
comment records its run, and a failure is replaced only by a later run.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...reports.view import Block
from ...scrapers.forge import Forge, Post
from ...scrapers.http_errors import RefusedError
from .targets import JobAttempt
from .text import Marker, marked_body, marker_in

# No forge can refuse an edit of a comment that has changed meanwhile. This is time for such an edit to land.
SECONDS_TO_SETTLE = 3.0
_MOST_EDITS = 5


class _Comment(NamedTuple):
    post: Post
    job: JobAttempt
    failed: bool


def keep_comment(
    forge: Forge,
    pull_request: int,
    blocks: Sequence[Block],
    key: str = "",
    *,
    job: JobAttempt | None = None,
    failed: bool = False,
) -> Post:
    """Edits an outdated comment that has our author and this key, or else makes a new one."""
    job = job or JobAttempt()
    body = marked_body(Marker(key, {**job._asdict(), "failed": failed}), blocks)

    def written() -> Post | None:
        return next((c.post for c in _comments(forge, pull_request, key) if c.post.says(body)), None)

    for _ in range(_MOST_EDITS):
        comments = _comments(forge, pull_request, key)
        if current := next((c.post for c in comments if c.post.says(body) or c.job.is_after(job)), None):
            return current
        outdated = sorted(_outdated(comments, job, failed), key=lambda comment: not comment.failed)
        # The passing jobs of a run share one comment.
        shared = [] if failed else [comment for comment in comments if not comment.failed]
        if not outdated and not shared:
            break
        post = forge.write(forge.comment_request(pull_request, (outdated or shared)[0].post, body), written)
        # Another job may have chosen the same comment. That matters if it hides this failure, or if an
        # outdated failure is then left standing.
        if not job.run or not (failed or any(comment.failed for comment in outdated[1:])):
            return post
        time.sleep(SECONDS_TO_SETTLE)
    return written() or forge.write(forge.comment_request(pull_request, None, body), written)


def _outdated(comments: Sequence[_Comment], job: JobAttempt, failed: bool) -> list[_Comment]:
    """Those of other runs, and of this job's earlier attempt."""
    if not job.run:
        return list(comments)
    same_name = [c for c in comments if (c.job.run, c.job.name) == (job.run, job.name)]
    earlier = [c for c in same_name if c.job.attempt < job.attempt]
    if len(same_name) > 1:  # a matrix, in which a pass cannot tell whether the failure was its own
        earlier = [c for c in earlier if failed and c.failed]
    return earlier + [c for c in comments if c.job.run != job.run]


def _comments(forge: Forge, pull_request: int, key: str) -> list[_Comment]:
    """Ours that have this key."""
    author = forge.author.lower()  # fails at once without a token
    try:
        posts = [post for post in forge.comments(pull_request) if post.author.lower() == author]
    except RefusedError as error:
        advice = f"Check the repository and the number, or {forge.write_advice}."
        raise RefusedError(f"{error}. {advice}", error.status) from None
    marked = ((post, marker_in(post.body)) for post in posts)
    return [_as_comment(post, marker.data) for post, marker in marked if marker and marker.key == key]


def _as_comment(post: Post, data: Mapping[str, Any]) -> _Comment:
    job = JobAttempt(data.get("run", ""), data.get("name", ""), data.get("attempt", 0))
    return _Comment(post, job, bool(data.get("failed")))
