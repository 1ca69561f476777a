"""The issues that logscan opened. Each carries its own key and data, so they outlive the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...reports.view import Block
from .forge import Forge, Post
from .markers import Marker, marked_body, marker_in
from .text import safe_title


@dataclass(frozen=True)
class OwnIssue:
    post: Post  # its number, url, title and body
    key: str
    data: Mapping[str, Any]
    state: Literal["open", "closed by logscan", "closed by a person"]


class IssueTracker:
    """Lists our issues once, and keeps that list up to date with its own writes."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._issues: dict[int, OwnIssue] | None = None

    def issues(self) -> list[OwnIssue]:
        """Open and closed, oldest first."""
        if self._issues is None:
            posts = filter(self._forge.is_ours, self._forge.issues_by(self._forge.author))
            self._issues = {post.number: issue for post in posts if (issue := _as_own(post))}
        return [self._issues[number] for number in sorted(self._issues)]

    def open(
        self, key: str, title: str, blocks: Sequence[Block], data: Mapping[str, Any] | None = None
    ) -> OwnIssue:
        """Opens nothing if an issue has this key, even a closed one, and returns that."""
        existing = next((issue for issue in self.issues() if issue.key == key), None)
        return existing or self._write(None, Marker(key, data or {}), title, blocks, close=False)

    def update(
        self, issue: OwnIssue, title: str, blocks: Sequence[Block], data: Mapping[str, Any] | None = None
    ) -> OwnIssue:
        """Writes only if something changed. A closed issue is left as it is."""
        return self._edit(issue, title, blocks, data, close=False)

    def close(
        self, issue: OwnIssue, title: str, blocks: Sequence[Block], data: Mapping[str, Any] | None = None
    ) -> OwnIssue:
        """Updates and closes in one write; `blocks` should say why. A closed issue is left as it is."""
        return self._edit(issue, title, blocks, data, close=True)

    def _edit(
        self,
        issue: OwnIssue,
        title: str,
        blocks: Sequence[Block],
        data: Mapping[str, Any] | None,
        close: bool,
    ) -> OwnIssue:
        marker = Marker(issue.key, issue.data if data is None else data, closed_by_logscan=close)
        same = issue.post.title == safe_title(title) and issue.post.says(marked_body(marker, blocks))
        if issue.state != "open" or (same and not close):
            return issue
        return self._write(issue.post.number, marker, title, blocks, close=close)

    def _write(
        self, number: int | None, marker: Marker, title: str, blocks: Sequence[Block], *, close: bool
    ) -> OwnIssue:
        title, body = safe_title(title), marked_body(marker, blocks)

        def written() -> Post | None:
            self._issues = None
            posts = (issue.post for issue in self.issues() if issue.key == marker.key)
            if number is None:
                return next(posts, None)
            return next(
                (p for p in posts if p.says(body) and p.title == title and not (close and p.is_open)), None
            )

        known, self._issues = self._issues, None  # unknown, should the write fail
        post = self._forge.write(self._forge.issue_request(number, title, body, close=close), written)
        issue = _with_marker(post, marker)
        self._issues = None if known is None else known | {post.number: issue}
        return issue


def _as_own(post: Post) -> OwnIssue | None:
    marker = marker_in(post.body)
    return _with_marker(post, marker) if marker else None


def _with_marker(post: Post, marker: Marker) -> OwnIssue:
    # The marker tells who closed it, since the token may be that person's own.
    if post.is_open:
        return OwnIssue(post, marker.key, marker.data, "open")
    if marker.closed_by_logscan:
        return OwnIssue(post, marker.key, marker.data, "closed by logscan")
    return OwnIssue(post, marker.key, marker.data, "closed by a person")
