"""A check's step summary and annotations, as GitHub Actions takes them."""

from collections.abc import Sequence

from ..analysis.gates.judgement import Judgement
from . import markdown
from .checks import in_words, why_unjudged
from .escaping import printable
from .names import series_names
from .view import Block

# GitHub drops a larger summary whole, and shows no more annotations of one level for a step.
_SUMMARY_BYTES = 1 << 20
_ANNOTATIONS = 10
_CUT = b"\nCut to fit GitHub's limit. The step's log has the rest.\n"


def step_summary(blocks: Sequence[Block], used: int) -> bytes:
    """What to append to a summary that already holds `used` bytes."""
    text, room = f"\n{markdown.render(blocks)}".encode(), _SUMMARY_BYTES - used
    if len(text) <= room:
        return text
    if room < len(_CUT):
        return b""
    return text[: text.rfind(b"\n", 0, room - len(_CUT)) + 1] + _CUT


def annotations(results: Sequence[Judgement]) -> str:
    errors: list[tuple[str, str]] = []
    warnings: list[tuple[str, str]] = []
    if unjudged := why_unjudged(results):
        warnings.append(("not judged", unjudged))
    for result, label in zip(results, series_names([r.series for r in results]), strict=True):
        if result.finding or result.verdict in ("suspect", "unreported", "missing", "switched"):
            message = f"{label} {result.metric}: {in_words(result)}"
            (errors if result.finding else warnings).append((f"{result.verdict} in {label}", message))
    return _commands("error", errors) + _commands("warning", warnings)


def _commands(level: str, notes: list[tuple[str, str]]) -> str:
    if len(notes) > _ANNOTATIONS:
        rest = len(notes) - _ANNOTATIONS + 1
        notes = [*notes[: _ANNOTATIONS - 1], (f"{rest} more", f"The step summary lists {rest} more.")]
    return "".join(
        f"::{level} title={_property(f'logscan: {title}')}::{_data(text)}\n" for title, text in notes
    )


def _data(text: str) -> str:
    # printable leaves no line break to escape.
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
