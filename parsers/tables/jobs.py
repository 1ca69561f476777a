"""Which job each row of a table belongs to, from its id, its URL or its log's file name."""

import polars as pl

from ...scrapers.services.job_urls import NUMBERED_LOG, repo_column, url_patterns
from ..cell_messages import CELL, refuse

ROUNDED = r"^\d(?:[.,]\d+)?[eE]\+\d+$"
ROUNDED_FIX = "Import the original file, or have the spreadsheet keep the column as text."
ROUNDED_ID = f"is a job id that a spreadsheet has rounded. {ROUNDED_FIX}"

_IS_URL = CELL.str.contains(r"^(?i)https?://")
_SIGNATURE = r"(?i)\?.*(?:sig|signature|token)=.*"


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
