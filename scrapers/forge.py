"""A repository's comments, issues and commits: what a service must provide, and how any write is made."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from ..core.errors import IncompleteError, LogscanError
from . import fields
from .endpoints import setting
from .http_errors import RefusedError, UnknownOutcomeError

if TYPE_CHECKING:  # parsers read job URLs through the services, and must not load requests
    from .client import Client


AUTHOR_VARIABLE = "LOGSCAN_AUTHOR"
# GitHub asks for a second between writes, and allows 500 an hour from all of a token's users together.
SECONDS_BETWEEN_WRITES, WRITES_AN_HOUR = 1.0, 400
TEXT_REFUSED = (400, 413, 422)  # statuses that concern one post's text
_CAUSES_OF_REFUSAL = dict.fromkeys(TEXT_REFUSED, "It did not accept the text") | {
    405: "The repository may have been renamed or moved: give its new name",
    410: "Turn on the repository's issues",
}
MAX_POST_PAGES = 200
# In order of trust: PyTorch's trailer, a merge on GitHub, Gitea and GitLab, and a squashed pull request.
_NAMED_IN_MESSAGE = (
    r"(?m)^Pull Request resolved: \S+/{repo}/pull/([0-9]{{1,9}})\s*$",
    r"\AMerge pull request (?:'[^\n]*' \()?#([0-9]{{1,9}})\b",
    r"(?m)^See merge request {repo}!([0-9]{{1,9}})\s*$",
    r"\A[^\n]*\(#([0-9]{{1,9}})\)[ \r]*(?:\n|\Z)",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Post:
    """A comment or an issue."""

    number: int  # a comment's id, or an issue's number
    author: str
    body: str
    url: str | None
    title: str = ""
    is_open: bool = True

    def says(self, body: str) -> bool:
        return self.body.replace("\r\n", "\n").strip() == body.strip()


class PullRequestLink(NamedTuple):
    number: int
    url: str | None


@dataclass(frozen=True, kw_only=True)
class ForgeCommit:
    sha: str
    message: str
    author: str | None  # a name, never a handle or an address
    url: str | None
    pull_request: PullRequestLink | None = None

    @property
    def title(self) -> str:
        return self.message.partition("\n")[0].strip()


class WriteRequest(NamedTuple):
    method: str
    path: str
    message: dict[str, Any]
    read: Callable[[Any], Post]


class Forge(ABC):
    """Methods named `*_request` only describe a write; `write` makes it."""

    write_advice: ClassVar[str]  # how to give a token that can write
    pull_request_page: ClassVar[str]  # what stands between the repository and the number in its URL
    pull_request_sign: ClassVar[str] = "#"

    def __init__(self, client: "Client", repo: str, web_url: str) -> None:
        self.repo, self.url = repo, f"{web_url}/{repo}"
        self.client = client
        self._writes, self._next_write = 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.client.close()

    @abstractmethod
    def token_owner(self) -> str: ...

    @abstractmethod
    def comments(self, pull_request: int) -> list[Post]: ...

    @abstractmethod
    def comment_request(self, pull_request: int, existing: Post | None, body: str) -> WriteRequest: ...

    @abstractmethod
    def own_issues(self) -> list[Post]:
        """Those that our account opened, whether open or closed."""

    @abstractmethod
    def issue(self, number: int) -> Post: ...

    @abstractmethod
    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        """Without a number, for a new issue. It never reopens one."""

    @abstractmethod
    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        """The first `limit` or more commits after `base` up to `head`, oldest first, and their total."""

    @abstractmethod
    def merged_by(self, commit: str) -> int | None:
        """The number of the pull request that brought in this commit."""

    def _posts(
        self, path: str, params: Mapping[str, str], read: Callable[[Any], Post], *, keep_path: bool = False
    ) -> Iterator[Post]:
        """The posts of a list whose pages are linked."""
        pages = self.client.pages(
            path, {**params, "per_page": 100}, fields.each(read), limit=MAX_POST_PAGES, keep_path=keep_path
        )
        return chain.from_iterable(pages)

    def quiet_link(self, pull_request: int) -> str | None:
        """A link that leaves no "mentioned this" note on the pull request, if the forge has one."""
        return None

    @cached_property
    def author(self) -> str:
        """The account that our posts appear under."""
        if self.client.endpoint.token is None:
            raise LogscanError(f"{self.client.endpoint.name} needs a token to write: {self.write_advice}.")
        return setting(AUTHOR_VARIABLE) or self.token_owner()

    def is_ours(self, post: Post) -> bool:
        return post.author.lower() == self.author.lower()

    def commits_between(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        """Like `commits`, with their pull requests. Each whose message names none costs a request."""
        for commit in (base, head):
            if not re.fullmatch(r"[0-9a-fA-F]{6,64}", commit):
                raise LogscanError(f"{commit!r} is not a commit's hash.")
        commits, total = self.commits(base, head, limit)
        return list(map(self._with_pull_request, commits[:limit])), total

    def _with_pull_request(self, commit: ForgeCommit) -> ForgeCommit:
        patterns = (pattern.format(repo=re.escape(self.repo)) for pattern in _NAMED_IN_MESSAGE)
        number = next((int(found[1]) for p in patterns if (found := re.search(p, commit.message))), None)
        if number is None:
            with suppress(RefusedError):  # Gitea's answer for a commit that was pushed directly
                number = self.merged_by(commit.sha)
        if number is None:
            return commit
        return replace(commit, pull_request=PullRequestLink(number, self.quiet_link(number)))

    def write(self, request: WriteRequest, look_up: Callable[[], Post | None]) -> Post:
        """If the outcome is unknown, `look_up` finds the post as the write would have left it."""
        resent = False
        while True:
            try:
                return self._send(request)
            except UnknownOutcomeError as error:
                time.sleep(self.client.endpoint.timeout / 8)  # for the server to finish
                if post := look_up():
                    return post
                # Unless the server answered, it may still be making the post.
                if resent or (request.method == "POST" and not error.answered):
                    raise
                resent = True

    def _send(self, request: WriteRequest) -> Post:
        if self._writes >= WRITES_AN_HOUR:
            raise IncompleteError(f"reached the limit of {WRITES_AN_HOUR} writes an hour. Run again later.")
        time.sleep(max(self._next_write - time.monotonic(), 0))
        try:
            post = self.client.write(*request)
        except RefusedError as error:
            cause = _CAUSES_OF_REFUSAL.get(error.status, f"The token may be read-only: {self.write_advice}")
            raise RefusedError(f"{error}. {cause}.", error.status) from None
        finally:
            self._writes += 1
            self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES
        if request.method == "POST" and not self.is_ours(post):
            log.warning(
                f"this token posts as {post.author}, not {self.author}, so the next run will not find "
                f"this post and will make another. Set {AUTHOR_VARIABLE}='{post.author}'."
            )
            self.author = post.author
        return post
