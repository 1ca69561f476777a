"""A message to a Slack webhook, whose address is the secret."""

import re
from collections.abc import Sequence
from contextlib import closing

from ...core.errors import LogscanError
from ...core.masking import masked
from ...reports.escaping import printable, web_link
from ...reports.view import Cell, Heading, Paragraph, Span, Table
from ...scrapers.endpoints import Endpoint, setting, timeout_setting
from ...scrapers.http_errors import RefusedError, UnknownOutcomeError
from ...scrapers.urls import origin
from .text import inert, map_text

WEBHOOK_VARIABLE = "LOGSCAN_SLACK_URL"
MAX_LENGTH = 3_900  # Slack advises 4,000 characters at most
_CUT = "\n_Cut to fit the size limit._"
# Slack has no escape for its formatting marks, so look-alikes stand in.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "*": "∗", "~": "∼", "`": "ˋ"})

ChatBlock = Heading | Paragraph | Table


class SlackWebhook:
    """Checks LOGSCAN_SLACK_URL when it is made, before any work is done for it."""

    def __init__(self) -> None:
        self._url = setting(WEBHOOK_VARIABLE)
        if origin(self._url) is None or re.search(r"[^!-~]|://[^/]*@", self._url):
            raise LogscanError(f"set {WEBHOOK_VARIABLE} to the address of a Slack incoming webhook.")

    def send(self, blocks: Sequence[ChatBlock]) -> None:
        """After UnknownOutcomeError the message may have arrived; after any other error it has not."""
        from ...scrapers.client import Client

        message = {"text": slack_text(blocks), "unfurl_links": False, "unfurl_media": False}
        with closing(Client(Endpoint(name="Slack", url=self._url, timeout=timeout_setting()))) as client:
            try:
                client.write("POST", "", message, None)
            except RefusedError as error:
                reason = f"{masked(str(error))}. Check {WEBHOOK_VARIABLE} and its channel."
                raise RefusedError(reason, error.status) from None
            except UnknownOutcomeError as error:
                raise UnknownOutcomeError(masked(str(error)), error.answered) from None


def slack_text(blocks: Sequence[ChatBlock]) -> str:
    lines = [line for block in blocks for line in _lines(block)]
    kept: list[str] = []
    room = MAX_LENGTH - len(_CUT)
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            return "\n".join(kept) + _CUT
        kept.append(line)
    return "\n".join(kept)


def _lines(unsafe: ChatBlock) -> list[str]:
    block = map_text(unsafe, lambda text: printable(inert(text)).translate(_ESCAPES))
    if isinstance(block, Heading):
        return [f"*{block.text}*"]
    if isinstance(block, Paragraph):
        return [_cell(block.text)]
    assert isinstance(block, Table)
    return ["• " + " · ".join(filter(None, map(_cell, row))) for row in block.rows]


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Span):
        return cell or ""
    url = web_link(cell.url)
    return f"<{url.replace('&', '&amp;')}|{cell.text}>" if url else cell.text
