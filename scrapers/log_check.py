"""Tells a log or an artifact from the other things that arrive with status 200."""

import re
import zipfile
from typing import IO

from ..core.decompress import DamagedError, inflate
from ..core.errors import LogscanError
from .http_errors import TooLargeError, TransientError, UnusableError

_HEAD_BYTES = 4096
_WEB_PAGE = re.compile(rb"(<!--.*?-->\s*)*<(!doctype html|html|head|body)\b", re.IGNORECASE | re.DOTALL)
# GitHub's JSON, the XML of S3 and Azure, and a gateway's one line. Each must be the whole body.
_ERROR = re.compile(
    rb"""\{\s*"(message|errors?|documentation_url|status|count|\$id)"\s*:.*\}
    | (<\?xml[^>]*>\s*)?<Error\b.*
    | (\d{3}:?\ )?(
        not\ found | forbidden | unauthorized | access\ denied | bad\ (gateway|credentials|request)
        | (internal\ )?server\ error | service\ unavailable | gateway\ time-?out | too\ many\ requests
        | upstream\ connect\ error | no\ healthy\ upstream | (api\ )?rate\ limit\ exceeded
        | you\ have\ exceeded\ a\ secondary
    )[^\n]*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def check_log(body: IO[bytes], source: str) -> None:
    """Raises unless `body` is a whole log. Size is no test: a job that failed early has a short log."""
    head, size = b"", 0
    try:
        for chunk in inflate(body):
            head += chunk[: _HEAD_BYTES - len(head)]
            size += len(chunk)
    except DamagedError as error:
        raise TransientError(f"{source} sent a damaged log: {error}") from None
    except LogscanError as error:
        raise TooLargeError(f"{source} sent a log that is too large: {error}") from None
    text = head.removeprefix(b"\xef\xbb\xbf").strip()
    if _WEB_PAGE.match(text):
        raise TransientError(f"{source} sent a web page instead of the log")
    if size == len(head) and not text:
        raise UnusableError(f"{source} holds an empty log")
    if size == len(head) and _ERROR.fullmatch(text):
        raise UnusableError(f"{source} holds an error message in the log's place")


def check_artifact(body: IO[bytes], name: str, source: str) -> None:
    """Raises for a cut-off zip or a gateway's page, which a retry may mend."""
    body.seek(0)
    head = body.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(body):
        raise TransientError(f"{source} sent a cut-off zip")
    if _WEB_PAGE.match(head.strip()) and not name.lower().endswith((".html", ".htm")):
        raise TransientError(f"{source} sent a web page instead")
