"""What fetch, import and parse print."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from ..core.errors import first_few
from ..core.flat_keys import FLAT_LABELS, in_words
from ..core.labels import Labels
from ..store.ingest.discovery import Discovered
from ..store.ingest.summary import NO_RESULTS, Collected
from .view import Block, Heading, Paragraph, Span, Table, Verbatim, View
from .wording import count, number

_MOST_NAMED = 12
MOST_RESULTS_SHOWN = 500


def summary_view(collected: Collected) -> View:
    files = [count(collected.logs, "log")] + [count(collected.result_files, "result file")] * bool(
        collected.result_files
    )
    jobs = collected.jobs - collected.unreadable_files
    totals = (
        f"{count(jobs, 'job')}, {', '.join(files)}, {collected.with_results:,} with "
        f"results: {count(collected.measurements, 'measurement')}."
    )
    if collected.known_jobs:
        totals += f" The store already had {collected.known_jobs:,} of the jobs."
    if unreadable := collected.unreadable_files:
        totals += f" {count(unreadable, 'file')} could not be read."
    blocks: list[Block] = [Paragraph(totals)]
    by_reason: dict[str, list[str]] = defaultdict(list)
    for gap in collected.gaps:
        by_reason[gap.reason].append(gap.file or gap.job_id or "-")
    for reason, gaps in by_reason.items():
        names = first_few(gaps, _MOST_NAMED, "--format json lists them")
        blocks.append(Paragraph(Span(f"{names}: {reason}", "warn")))
    if NO_RESULTS in by_reason and not collected.with_results:
        blocks.append(
            Paragraph("The logs are kept. `logscan discover` lists their numbers, and --take reads one.")
        )
    return View(collected, blocks)


def parsed_view(rows: pl.DataFrame, *, with_text: bool) -> View:
    blocks: list[Block] = []
    # A log can hold several jobs, as a bisection does. A table's rows each say their own.
    part = pl.when(pl.col("job_id").str.contains(r"\.\d+$|^row-")).then(
        pl.coalesce("commit", "job_name", "job_id")
    )
    groups = rows.head(MOST_RESULTS_SHOWN).with_columns(part=part).partition_by("file", "part", as_dict=True)
    for names, group in groups.items():
        blocks += [Heading(" ".join(filter(None, names)))] * (len(groups) > 1)
        blocks.append(measurement_table(group, with_text=with_text))
    nothing = Paragraph("No results. `logscan discover` lists the numbers, and --take reads one.")
    return View(rows, (blocks or [nothing]) + results_left_out(rows.height))


def results_left_out(total: int) -> list[Block]:
    more = total - MOST_RESULTS_SHOWN
    return [Paragraph(f"{count(more, 'more result')}: --format csv or json has them all.")] * (more > 0)


def measurement_table(rows: pl.DataFrame, *, with_text: bool) -> Table:
    """`rows` has flat keys. Shows the device, the mode, the params, and what else tells the rows apart."""
    varying = [name for name in FLAT_LABELS if name != "suite" and rows[name].drop_nulls().n_unique() > 1]
    table = []
    for row in rows.iter_rows(named=True):
        shown = Labels({name: row[name] for name in ("device", "mode", *varying)}) | row["params"]
        unit = None if row["value"] is None else row["unit"]
        last = row["text"] if with_text else in_words(shown)
        result = row["status"] if row["value"] is None else number(row["value"], 7)
        table.append([row["model"] or "-", row["metric"], result, unit, str(row["line"] or "-"), last])
    return Table(["model", "metric", "result", "unit", "line", "text" if with_text else "settings"], table)


def discovered_view(found: Sequence[Discovered], top: int, command: str | None) -> View:
    if not found:
        return View(found, [Paragraph("No labelled number is left unread.")])
    rows = [[one.label, one.unit, one.direction, f"{one.count:,}", one.example[:100]] for one in found[:top]]
    blocks: list[Block] = [Table(["label", "unit", "better", "count", "example"], rows)]
    if found[top:]:
        blocks.append(Paragraph(f"{count(len(found) - top, 'more label')}: --top or --format json has them."))
    if command:
        blocks += [Paragraph("To read the likeliest:"), Verbatim(command)]
    return View(found, blocks)
