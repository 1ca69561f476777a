"""One comment on a pull request, kept up to date."""

from collections.abc import Sequence

from ...reports.view import Block
from ...scrapers.http_errors import RefusedError
from .forge import Forge, Post
from .markers import Marker, marked_body, marker_in


def keep_comment(forge: Forge, pull_request: int, blocks: Sequence[Block], key: str = "") -> Post:
    """Edits the comment that has our author and this key, or else makes it."""
    body, author = marked_body(Marker(key, {}), blocks), forge.author

    def ours() -> Post | None:
        own = (post for post in forge.comments(pull_request) if post.author.lower() == author.lower())
        return next((post for post in own if (marker := marker_in(post.body)) and marker.key == key), None)

    def written() -> Post | None:
        return post if (post := ours()) and post.says(body) else None

    try:
        existing = ours()
    except RefusedError as error:
        advice = f"Check the repository and the number, or {forge.write_advice}."
        raise RefusedError(f"{error}. {advice}", error.status) from None
    if existing and existing.says(body):
        return existing
    return forge.write(forge.comment_request(pull_request, existing, body), written)
