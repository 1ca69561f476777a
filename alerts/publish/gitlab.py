"""Notes on merge requests, issues and commits on GitLab."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from ...scrapers import fields
from ...scrapers.services import GITLAB
from .forge import Forge, ForgeCommit, Post, WriteRequest

_MAX_PAGES = 200
# Each access token of a project or group is a new user, named with this prefix.
_TOKEN_USER = re.compile(r"(project|group)_[0-9]+_bot")
_ISSUES_SEARCHED = 2000  # for those of earlier tokens


class GitLabForge(Forge):
    write_advice = "set GITLAB_TOKEN to a token with the scope api; a job's own token will not do"

    @property
    def _project(self) -> str:
        return GITLAB.project_path(self.repo)

    def token_owner(self) -> str:
        return self.client.json("/user", lambda user: str(user["username"]))

    def comments(self, pull_request: int) -> list[Post]:
        path = f"{self._project}/merge_requests/{pull_request}/notes"
        return list(self._listed(path, {"sort": "asc"}, partial(self._read_note, pull_request)))

    def comment_request(self, pull_request: int, existing: Post | None, body: str) -> WriteRequest:
        path, read = (
            f"{self._project}/merge_requests/{pull_request}/notes",
            partial(self._read_note, pull_request),
        )
        if existing:
            return WriteRequest("PUT", f"{path}/{existing.number}", {"body": body}, read)
        return WriteRequest("POST", path, {"body": body}, read)

    def own_issues(self) -> list[Post]:
        path = f"{self._project}/issues"
        listed = self._listed(path, {"author_username": self.author, "sort": "asc"}, _read_issue)
        issues = list(filter(self.is_ours, listed))
        if prefix := _TOKEN_USER.match(self.author):
            newest = islice(self._listed(path, {"sort": "desc"}, _read_issue), _ISSUES_SEARCHED)
            issues += (
                post for post in newest if post.author.startswith(prefix[0]) and not self.is_ours(post)
            )
        return issues

    def issue(self, number: int) -> Post:
        return self.client.json(f"{self._project}/issues/{number}", _read_issue)

    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        message = {"title": title, "description": body} | ({"state_event": "close"} if close else {})
        if number is None:
            return WriteRequest("POST", f"{self._project}/issues", message, _read_issue)
        return WriteRequest("PUT", f"{self._project}/issues/{number}", message, _read_issue)

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        path = f"{self._project}/repository/compare?from={base}&to={head}"
        commits = self.client.json(path, lambda data: [*map(_read_commit, fields.items(data["commits"]))])
        return commits, len(commits)

    def merged_by(self, commit: str) -> int | None:
        def read(requests: Any) -> int | None:
            return next((int(r["iid"]) for r in fields.items(requests) if r.get("state") == "merged"), None)

        return self.client.json(f"{self._project}/repository/commits/{commit}/merge_requests", read)

    def _listed(self, path: str, filters: Mapping[str, str], read: Callable[[Any], Post]) -> Iterator[Post]:
        params = {**filters, "order_by": "created_at", "per_page": 100}
        pages = self.client.pages(
            path, params, lambda data: [*map(read, fields.items(data))], limit=_MAX_PAGES, keep_path=True
        )
        return (post for page in pages for post in page)

    def _read_note(self, pull_request: int, item: Any) -> Post:
        number = int(item["id"])
        url = f"{self.url}/-/merge_requests/{pull_request}#note_{number}"
        return Post(number=number, author=_author_of(item), body=fields.text(item["body"]) or "", url=url)


def _author_of(item: Any) -> str:
    return fields.text((item.get("author") or {}).get("username")) or ""


def _read_issue(item: Any) -> Post:
    return Post(
        number=int(item["iid"]),
        author=_author_of(item),
        body=fields.text(item.get("description")) or "",
        url=fields.link(item.get("web_url")),
        title=fields.text(item.get("title")) or "",
        is_open=item.get("state") != "closed",
    )


def _read_commit(item: Any) -> ForgeCommit:
    return ForgeCommit(
        sha=fields.identifier(item["id"]),
        message=fields.text(item.get("message")) or "",
        author=fields.text(item.get("author_name")),
        url=fields.link(item.get("web_url")),
    )
