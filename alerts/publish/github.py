"""Comments, issues and commits on GitHub, and on Gitea and Forgejo, which differ mostly in their paging."""

from collections.abc import Iterable
from typing import Any

from ...core.errors import LogscanError
from ...scrapers import fields
from ...scrapers.http_errors import RefusedError
from ...scrapers.services.base import setting
from .forge import AUTHOR_VARIABLE, Forge, ForgeCommit, Post, WriteRequest

_MAX_PAGES = 200


class GitHubForge(Forge):
    write_advice = "set GH_TOKEN to a token with `issues: write` and `pull-requests: write`"

    def token_owner(self) -> str:
        try:
            return self.client.json("/user", lambda user: str(user["login"]))
        except RefusedError as error:
            if error.status == 401:
                raise
            return self._workflow_account(error)

    def _workflow_account(self, refusal: RefusedError) -> str:
        """A workflow's token may not ask who it is."""
        return "github-actions[bot]"

    def comments(self, pull_request: int) -> list[Post]:
        path = f"/repos/{self.repo}/issues/{pull_request}/comments"
        return _joined(self.client.pages(path, {"per_page": 100}, _read_posts, limit=_MAX_PAGES))

    def comment_request(self, pull_request: int, existing: Post | None, body: str) -> WriteRequest:
        issues, message = f"/repos/{self.repo}/issues", {"body": body}
        if existing:
            return WriteRequest("PATCH", f"{issues}/comments/{existing.number}", message, _read_post)
        return WriteRequest("POST", f"{issues}/{pull_request}/comments", message, _read_post)

    def own_issues(self) -> list[Post]:
        # Oldest first, so that a new issue does not shift the pages.
        params = {"creator": self.author, "state": "all", "sort": "created", "direction": "asc"}
        path = f"/repos/{self.repo}/issues"
        pages = self.client.pages(path, params | {"per_page": "100"}, _read_posts, limit=_MAX_PAGES)
        return list(filter(self.is_ours, _joined(pages)))

    def issue(self, number: int) -> Post:
        return self.client.json(f"/repos/{self.repo}/issues/{number}", _read_post)

    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        message = {"title": title, "body": body} | ({"state": "closed"} if close else {})
        if number is None:
            return WriteRequest("POST", f"/repos/{self.repo}/issues", message, _read_post)
        return WriteRequest("PATCH", f"/repos/{self.repo}/issues/{number}", message, _read_post)

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        found: list[ForgeCommit] = []
        path, total = f"/repos/{self.repo}/compare/{base}...{head}", 0
        for page, count in self.client.pages(path, {"per_page": 100}, _read_comparison, limit=_MAX_PAGES):
            found += page
            total = count
            if len(found) >= limit:
                break
        return found, total

    def merged_by(self, commit: str) -> int | None:
        def read(pulls: Any) -> int | None:
            return next((int(pull["number"]) for pull in fields.items(pulls) if pull.get("merged_at")), None)

        return self.client.json(f"/repos/{self.repo}/commits/{commit}/pulls", read)

    def quiet_link(self, pull_request: int) -> str | None:
        is_public = self.url.lower().startswith("https://github.com/")
        return f"https://redirect.github.com/{self.repo}/pull/{pull_request}" if is_public else None


class GiteaForge(GitHubForge):
    write_advice = "set GITEA_TOKEN to a token with write:issue and read:user"

    def _workflow_account(self, refusal: RefusedError) -> str:
        for forge in ("forgejo", "gitea"):
            if setting(f"{forge.upper()}_ACTIONS") == "true":
                return f"{forge}-actions"
        raise LogscanError(
            f"cannot tell whose token this is: {refusal}. Add read:user, or set {AUTHOR_VARIABLE}."
        )

    def comments(self, pull_request: int) -> list[Post]:
        return self.client.json(f"/repos/{self.repo}/issues/{pull_request}/comments", _read_posts)

    def own_issues(self) -> list[Post]:
        params = {"created_by": self.author, "state": "all", "type": "issues"}
        pages = self.client.numbered_pages(
            f"/repos/{self.repo}/issues", params, _read_posts, limit=_MAX_PAGES
        )
        return list(filter(self.is_ours, _joined(pages)))

    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        path = f"/repos/{self.repo}/compare/{base}...{head}?files=false&verification=false&stat=false"
        newest_first, total = self.client.json(path, _read_comparison)
        return newest_first[::-1], total

    def merged_by(self, commit: str) -> int | None:
        return self.client.json(f"/repos/{self.repo}/commits/{commit}/pull", lambda pull: int(pull["number"]))


def _joined(pages: Iterable[list[Post]]) -> list[Post]:
    return list({post.number: post for page in pages for post in page}.values())


def _read_posts(data: Any) -> list[Post]:
    return [_read_post(item) for item in fields.items(data)]


def _read_post(item: Any) -> Post:
    return Post(
        number=int(item.get("number") or item["id"]),
        author=fields.text((item.get("user") or {}).get("login")) or "",
        # A list of issues holds pull requests too. With no body, they have no marker.
        body="" if item.get("pull_request") else fields.text(item.get("body")) or "",
        url=fields.link(item.get("html_url")),
        title=fields.text(item.get("title")) or "",
        is_open=item.get("state") != "closed",
    )


def _read_comparison(data: Any) -> tuple[list[ForgeCommit], int]:
    commits = [
        ForgeCommit(
            sha=fields.identifier(item["sha"]),
            message=fields.text(item["commit"].get("message")) or "",
            author=fields.text((item["commit"].get("author") or {}).get("name")),
            url=fields.link(item.get("html_url")),
        )
        for item in fields.items(data["commits"] or [])
    ]
    return commits, int(data.get("total_commits", len(commits)))
