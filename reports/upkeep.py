"""What the `store` commands print."""

from ..core.errors import first_few
from ..store.health import StoreInfo, Verification
from ..store.pruning import Removal
from ..store.scrubbing import Leaks
from .view import Block, Cell, Facts, Paragraph, Span, Table, Verbatim, View
from .wording import count, file_size, minute


def info_view(info: StoreInfo) -> View:
    size = {name: file_size(value) for name, value in info.bytes.items()}
    facts: list[tuple[str, Cell]] = [
        ("store", str(info.path)),
        ("format", str(info.format)),
        (
            "holds",
            f"{count(info.jobs, 'job')}, {count(info.measurements, 'measurement')} in all their copies",
        ),
        ("archive", f"{size['archive']} in {count(info.logs, 'file')}"),
        ("tables", f"{size['tables']} in {count(info.segments, 'segment')}"),
        ("re-runs", f"{size['reruns']} in {count(info.reruns, 'record')}"),
        ("bisections", size["bisections"] if info.bytes["bisections"] else None),
        ("cache", size["cache"]),
        ("total", size["total"]),
        ("patterns", ", ".join(info.patterns) or None),
    ]
    return View(info, [Facts(facts)])


def verification_view(result: Verification) -> View:
    checked = f"Checked {count(result.logs, 'archived file')} and {count(result.segments, 'segment')}"
    if result.damage:
        blocks: list[Block] = [Paragraph(Span(f"{checked}: {len(result.damage):,} damaged.", "bad"))]
    else:
        blocks = [Paragraph(Span(f"{checked}: no damage.", "good"))]
    for damage in result.damage:
        jobs = first_few(damage.job_ids, 5)
        pairs = [("file", str(damage.path)), ("jobs", jobs or None), ("problem", damage.problem)]
        # A command must not wrap.
        blocks += (
            [Facts(pairs), Verbatim(damage.remedy)]
            if "`" in damage.remedy
            else [Facts([*pairs, ("remedy", damage.remedy)])]
        )
    if result.unfinished:
        stopped = f"A stopped write left {count(result.unfinished, 'archived file')} out of the tables."
        blocks.append(Paragraph(f"{stopped} `logscan store rebuild` adds them."))
    return View(result, blocks, rows=[vars(damage) for damage in result.damage])


def leaks_view(leaks: Leaks) -> View:
    by_kind = sorted(leaks.found, key=lambda leak: leak.kind)
    rows: list[list[Cell]] = [
        [leak.kind, first_few(leak.jobs, 3) or leak.file, _place_of(leak.file, first_few(leak.lines, 3))]
        for leak in by_kind
    ]
    block = Table(["secret", "jobs", "where"], rows) if rows else Paragraph("No secret was found.")
    return View(leaks, [block], rows=[vars(leak) for leak in by_kind])


def _place_of(file: str, lines: str) -> str | None:
    is_receipt = file.startswith("archive/") and file.endswith(".json")
    return "its file's name, flags or details" if is_receipt else f"line {lines}" if lines else None


def removal_view(removal: Removal) -> View:
    rows: list[list[Cell]] = [
        [job.job_id, job.repo, minute(job.time), job.origin, f"{job.measurements:,}"] for job in removal.jobs
    ]
    blocks: list[Block] = [Table(["job", "repository", "time", "copy", "results"], rows)] if rows else []
    named = [("re-runs", ", ".join(removal.reruns)), ("patterns", ", ".join(removal.patterns))]
    if others := [pair for pair in named if pair[1]]:
        blocks.append(Facts(others))
    return View(
        removal, blocks or [Paragraph("Nothing matches.")], rows=[job._asdict() for job in removal.jobs]
    )
