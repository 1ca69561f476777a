"""What list and show print."""

import polars as pl

from ..core.flat_keys import FLAT_LABELS, with_flat_keys, with_maps
from ..core.labels import Labels
from ..core.records import MEASUREMENTS
from ..core.results import shown_fields
from ..core.series_key import SOURCE_FIELDS, SeriesKey
from ..store.stored_job import StoredJob
from .collected import MOST_RESULTS_SHOWN, measurement_table, results_left_out
from .names import series_name
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim, View
from .wording import amount, count, minute

_MOST_LISTED = 200
_SEE_THE_REST = "Narrow the list with MODEL, --metric, --where or --since, or use --format csv."
_MAIN_PACKAGES = ("torch", "triton", "pytorch-triton", "transformers", "timm", "torchvision", "vllm")


def series_view(series: pl.DataFrame) -> View:
    """One table for each source and variant, so that a row need not repeat them."""
    blocks: list[Block] = []
    for _, group in (
        series.head(_MOST_LISTED).partition_by([*SOURCE_FIELDS, *FLAT_LABELS], as_dict=True).items()
    ):
        rows: list[list[Cell]] = [
            [
                series_name(row["model"], Labels(row["params"]).describe()),
                Span(f"{row['metric']} (muted)", "dim") if row["muted"] else row["metric"],
                f"{row['n']:,}",
                row["latest_status"] or amount(row["latest_value"], row["unit"]),
                f"{row['last']:%Y-%m-%d}" if row["last"] else "-",
            ]
            for row in group.iter_rows(named=True)
        ]
        first = group.row(0, named=True)
        shared = SeriesKey.from_row(
            first | {"labels": Labels({name: first[name] for name in FLAT_LABELS}).json}
        )
        title = shared.describe() or "Settings not stated"
        blocks += [Heading(title), Table(["model", "metric", "points", "latest", "on"], rows)]
    if blocks:
        models = count(series["model"].n_unique(), "model")
        blocks.append(Paragraph(f"{count(series.height, 'series', 'series')} of {models}."))
    if series.height > _MOST_LISTED:
        blocks.append(Paragraph(f"The first {_MOST_LISTED} are shown. {_SEE_THE_REST}"))
    return View(series, blocks)


def jobs_view(jobs: pl.DataFrame) -> View:
    rows: list[list[Cell]] = [
        [
            Span(job["job_id"], url=job["url"]),
            minute(job["run_time"] or job["time"]),
            (job["commit"] or "-")[:10],
            Span("excluded", "dim") if job["excluded"] else job["conclusion"],
            f"{job['measurements']:,}",
        ]
        for job in jobs.tail(_MOST_LISTED).iter_rows(named=True)
    ]
    table = Table(["job", "time", "commit", "conclusion", "results"], rows)
    cut = f" The newest {_MOST_LISTED} are shown. {_SEE_THE_REST}" if jobs.height > _MOST_LISTED else ""
    return View(jobs, [table, Paragraph(f"{count(jobs.height, 'job')}.{cut}")] if rows else [])


def job_view(job: StoredJob) -> View:
    packages = [f"{name} {job.packages[name]}" for name in _MAIN_PACKAGES if name in job.packages]
    if others := len(job.packages) - len(packages):
        packages.append(f"{count(others, 'other')} (--format json)")
    facts: list[tuple[str, Cell]] = [
        ("excluded", job.excluded and Span(job.excluded, "warn")),
        ("name", job.name),
        ("source", _joined(job.service, job.repo, job.test_config)),
        ("url", job.url and Span(job.url, url=job.url)),
        ("time", minute(job.time or job.run_time) + " UTC" if job.time or job.run_time else None),
        ("commit", _joined(job.commit, job.branch)),
        ("conclusion", job.conclusion),
        ("runner", _joined(job.runner, job.runner_type)),
        ("gpu", _joined(job.gpu, job.driver and f"driver {job.driver}")),
        ("packages", _joined(*packages)),
        *job.context.items(),
        *(("command", command) for command in job.commands),
    ]
    blocks: list[Block] = [Heading(f"Job {job.job_id}"), Facts(facts)]
    if shown := job.measurements[:MOST_RESULTS_SHOWN]:
        frame = pl.DataFrame([m.to_row() for m in shown], MEASUREMENTS, orient="row")
        blocks += [
            measurement_table(with_maps(with_flat_keys(frame)), with_text=False),
            *results_left_out(len(job.measurements)),
        ]
    else:
        blocks.append(Paragraph("Its log holds no results that logscan can read."))
    if lines := {m.line or 0: m.text for m in shown if m.text}:
        numbered = (f"{line:>{len(str(max(lines)))}}  {text}" for line, text in lines.items())
        blocks += [Heading("Source lines"), Verbatim("\n".join(numbered))]
    if job.reruns:
        reruns = [
            [str(r.get(name, "-")) for name in ("id", "model", "metric", "verdict")] for r in job.reruns
        ]
        blocks += [Heading("Local re-runs"), Table(["id", "model", "metric", "verdict"], reruns)]
    title = "Archived files (where copies disagree, the first counts)" if job.copies[1:] else "Archived copy"
    copies = [
        (c.origin, f"{c.path or 'missing'}" + (f", from {c.name}" if c.name else "")) for c in job.copies
    ]
    blocks += [Heading(title), Facts(copies)]
    rows = [{"job_id": job.job_id, **shown_fields(m)} for m in job.measurements]
    return View(job, blocks, rows=rows)


def _joined(*parts: str | None) -> str | None:
    return ", ".join(filter(None, parts)) or None
