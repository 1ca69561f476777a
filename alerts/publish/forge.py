"""A repository on a forge (GitHub, Gitea or GitLab): what each must do, and how any write is made."""

import logging
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from ...core.errors import IncompleteError, LogscanError
from ...scrapers.client import Client
from ...scrapers.endpoints import Endpoint
from ...scrapers.http_errors import RefusedError, UnknownOutcomeError
from ...scrapers.services.base import setting

AUTHOR_VARIABLE = "LOGSCAN_AUTHOR"
# GitHub allows 80 writes a minute and 500 an hour, from all of a token's users together.
WRITES_A_MINUTE, WRITES_AN_HOUR = 60, 400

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
    url: str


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

    def __init__(self, endpoint: Endpoint, repo: str, web_url: str) -> None:
        self.repo, self.url = repo, f"{web_url}/{repo}"
        self.client = Client(endpoint)
        self._write_times: deque[float] = deque(maxlen=WRITES_AN_HOUR)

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
    def issues_by(self, author: str) -> list[Post]:
        """Open and closed. It may hold other authors' too."""

    @abstractmethod
    def issue_request(self, number: int | None, title: str, body: str, *, close: bool) -> WriteRequest:
        """Without a number, for a new issue. It never reopens one."""

    @abstractmethod
    def commits(self, base: str, head: str, limit: int) -> tuple[list[ForgeCommit], int]:
        """The first `limit` or more commits after `base` up to `head`, oldest first, and their total."""

    @abstractmethod
    def merged_by(self, commit: str) -> int | None:
        """The number of the pull request that brought in this commit."""

    @abstractmethod
    def pull_request_url(self, number: int) -> str: ...

    @cached_property
    def author(self) -> str:
        """The account that our posts appear under."""
        if self.client.endpoint.token is None:
            raise LogscanError(f"{self.client.endpoint.name} needs a token to write: {self.write_advice}.")
        return setting(AUTHOR_VARIABLE) or self.token_owner()

    def is_ours(self, post: Post) -> bool:
        return post.author.lower() == self.author.lower()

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
        self._keep_to_write_limits()
        try:
            post = self.client.write(*request)
        except RefusedError as error:
            advice = {410: "Turn on the repository's issues", 422: "It did not accept the text"}
            cause = advice.get(error.status, f"The token may be read-only: {self.write_advice}")
            raise RefusedError(f"{error}. {cause}.", error.status) from None
        if not self.is_ours(post):
            log.warning(
                f"this token posts as {post.author}, not {self.author}, so the next run will not find "
                f"this post and will make another. Set {AUTHOR_VARIABLE}='{post.author}'."
            )
            self.author = post.author
        return post

    def _keep_to_write_limits(self) -> None:
        times = self._write_times
        if len(times) == WRITES_AN_HOUR and time.monotonic() - times[0] < 3600:
            raise IncompleteError(f"reached the limit of {WRITES_AN_HOUR} writes an hour. Run again later.")
        if len(times) >= WRITES_A_MINUTE:
            time.sleep(max(times[-WRITES_A_MINUTE] + 60 - time.monotonic(), 0))
        times.append(time.monotonic())
