"""Which job each row of a table belongs to, and which rows are repetitions within a job."""

import polars as pl
import xxhash

from ...core.flat_keys import FLAT_LABELS
from ...core.frames import hashed
from ...core.records import TIME
from ...core.units import dimension_of
from ...scrapers.services.job_urls import NUMBERED_LOG, repo_column, url_patterns
from ..cell_messages import CELL, refuse, warn
from .grid import SHOWN

ROUNDED = r"^\d(?:[.,]\d+)?[eE]\+\d+$"
ROUNDED_FIX = "Import the original file, or have the spreadsheet keep the column as text."
ROUNDED_ID = f"is a job id that a spreadsheet has rounded. {ROUNDED_FIX}"

_IS_URL = CELL.str.contains(r"^(?i)https?://")
_SIGNATURE = r"(?i)\?.*(?:sig|signature|token)=.*"
_OF_SERIES = ("model", "metric", "repo", "test_config", "params", *FLAT_LABELS)
TIMES = ("time", "job_time", "run_time")
_OF_RUN = (*TIMES, "commit", "run_id", "build", "runner", "runner_type", "gpu", "driver", "branch")
_GROUP = pl.col("group")


def with_jobs(rows: pl.DataFrame, ids: pl.DataFrame | None, urls: pl.DataFrame | None) -> pl.DataFrame:
    """Fills `job_id`, `service`, `repo` and `url` from the cells of those columns that the table has."""
    if ids is not None and ids.select(_IS_URL.any()).item():
        among_ids = pl.when(_IS_URL).then(CELL)
        urls = ids.with_columns(cell=among_ids if urls is None else pl.coalesce(among_ids, urls["cell"]))
        ids = ids.with_columns(cell=pl.when(~_IS_URL).then(CELL))
    if urls is not None:
        named = _from_urls(urls)
        stated = [name for name in ("service", "repo") if name in rows]
        rows = rows.with_columns(named.with_columns(rows[name].fill_null(named[name]) for name in stated))
    if ids is not None:
        rows = rows.with_columns(job_id=_from_ids(ids, None if urls is None else rows["job_id"]))
    return rows


def _from_urls(cells: pl.DataFrame) -> pl.DataFrame:
    """`job_id`, `service`, `repo` and `url` for each `cell`, which is a URL or a file's name."""
    distinct = cells.select(CELL.drop_nulls().unique())
    found = [distinct.filter(~_IS_URL).with_columns(job_id=CELL.str.extract(NUMBERED_LOG))]
    rest = distinct.filter(_IS_URL).with_columns(url=CELL.str.replace(_SIGNATURE, ""))
    for service, pattern in url_patterns():
        rest = rest.with_columns(CELL.str.extract_groups(pattern).struct.unnest())
        known = rest.filter(pl.col("job_id").is_not_null())
        found.append(known.with_columns(repo_column(service), service=pl.lit(service)))
        rest = rest.filter(pl.col("job_id").is_null())
    jobs = pl.concat([*found, rest], how="diagonal")
    return cells.join(jobs, on="cell", how="left", maintain_order="left").select(
        "job_id", "service", "repo", "url"
    )


def _from_ids(cells: pl.DataFrame, stated_by_url: pl.Series | None) -> pl.Series:
    """Ids as they were before a spreadsheet took them for numbers, where that can be known."""
    if stated_by_url is None and not cells["cell"].str.contains(r"[.,'+=\s]").any():
        return cells["cell"]
    digits = CELL.str.replace_all(r"[eE].*|\D", "")
    is_rounded = CELL.str.contains(ROUNDED)
    ids = cells.select(
        pl.when(CELL.str.contains(r"^\d{1,3}(?:[.,'\s]\d{3})+$"))
        .then(digits)
        .when(~is_rounded)
        .then(CELL.str.replace(r"""^(?:'|="?)?(\d+)(?:[.,]0+|")?$""", "$1"))
        .when(digits.str.len_bytes() == CELL.str.extract(r"\+(\d+)").cast(pl.Int64, strict=False) + 1)
        .then(digits)
    ).to_series()
    ids = ids if stated_by_url is None else ids.fill_null(stated_by_url)
    refuse(cells, is_rounded & ids.is_null(), ROUNDED_ID)
    return ids


def _stated(rows: pl.DataFrame, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in rows and rows[name].count()]


def series_key(rows: pl.DataFrame, *others: str) -> pl.Expr:
    """A number that the rows of one series share, whatever unit each is in."""
    parts = [pl.col(name) for name in _stated(rows, (*_OF_SERIES, *others))]
    if len(units := rows["unit"].unique()) > 1:
        parts.append(pl.col("unit").replace(units, [dimension_of(unit) for unit in units]))
    return hashed(*parts)


def run_key(rows: pl.DataFrame) -> pl.Expr:
    """A number that the rows of one run share: from its id, or else its time, commit and machine."""
    described = hashed(pl.col("line") * 0, *map(pl.col, _stated(rows, _OF_RUN)))
    if "job_id" not in rows:
        return described
    return pl.when(pl.col("job_id").is_null()).then(described).otherwise(pl.col("job_id").hash())


def is_one_job(rows: pl.DataFrame) -> pl.Expr:
    """Whether the rows that share a row's `run_key` are one job. A date alone does not say so."""
    time = pl.coalesce(_stated(rows, TIMES) or pl.lit(None, TIME))
    ids = (pl.col(name).is_not_null() for name in _stated(rows, ("job_id", "run_id", "build", "repeat")))
    return pl.any_horizontal(time.is_null(), time != time.dt.truncate("1d"), *ids)


def with_repetitions(rows: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """Numbered repetitions become one row with samples. Others stay as rows, and get one job id."""
    keys = rows.select(run=run_key(rows), series=series_key(rows))
    groups = keys.select(group=hashed(pl.col("run"), pl.col("series"))).to_series()
    if groups.n_unique() == rows.height:
        return rows
    rows = rows.with_columns(groups, keys["run"], one_job=is_one_job(rows))
    rows = _with_job_ids(_without_copies(rows, warnings))
    return _as_samples(rows) if "repeat" in rows else rows


def _without_copies(rows: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """A row that was pasted twice counts once. Among a job's repetitions, two can give the same number."""
    result = pl.struct(
        _GROUP, *_stated(rows, ("value", "status", "unit", "repeat", "samples", *TIMES))
    ).hash()
    among_others = pl.col("one_job") & (result.n_unique().over(_GROUP) > 1) & ~result.is_duplicated().all()
    copies = rows.select(~result.is_first_distinct() & ~among_others).to_series()
    warn(rows.with_columns(cell=SHOWN), copies, "repeats an earlier row, and counts once.", warnings)
    return rows.filter(~copies).with_columns(repeated=pl.col("one_job") & _GROUP.is_duplicated())


def _with_job_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Without an id, the store would take each repetition for a job of its own."""
    rows = rows if "job_id" in rows else rows.with_columns(job_id=pl.lit(None, pl.String))
    nameless = rows.filter(pl.col("job_id").is_null() & pl.col("repeated").any().over("run"))
    if nameless.is_empty():
        return rows
    # From the text of the run and its rows, since Polars' hashes differ between its versions.
    parts = [pl.col(name).cast(pl.String) for name in _stated(nameless, _OF_RUN)]
    text = pl.concat_str(*parts, "model", "value", separator=" ", ignore_nulls=True)
    runs = nameless.group_by("run").agg(text.str.join("\n").alias("text"))
    ids = [f"row-{xxhash.xxh3_64_hexdigest(text.encode())}" for text in runs["text"]]
    made_up = pl.col("run").replace_strict(runs["run"], ids, default=None, return_dtype=pl.String)
    return rows.with_columns(pl.coalesce("job_id", made_up))


def _as_samples(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows if "samples" in rows else rows.with_columns(samples=pl.lit(None, pl.List(pl.Float64)))
    value, number = pl.col("value"), pl.col("repeat")
    numbered = (number.n_unique() == pl.len()) & (pl.col("unit").n_unique() == 1) & ~value.has_nulls()
    merged = pl.col("repeated") & (numbered & pl.col("samples").is_null().all()).over(_GROUP)
    return (
        rows.with_columns(merged=merged)
        .with_columns(
            value=pl.when("merged").then(value.median().over(_GROUP)).otherwise(value),
            samples=pl.when("merged").then(value.over(_GROUP, mapping_strategy="join")).otherwise("samples"),
        )
        .filter(~pl.col("merged") | _GROUP.is_first_distinct())
    )
