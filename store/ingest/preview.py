"""Reads local files into rows, and stores nothing."""

import logging
from collections.abc import Sequence
from os import PathLike
from typing import cast

import polars as pl

from ...core.config import Config, Pattern
from ...core.errors import LogscanError
from ...core.flat_keys import with_flat_keys, with_maps
from ...core.metrics import Direction
from ...core.records import FLAT_ROWS
from ...parsers.patterns import check_patterns
from ...parsers.tables import TableOptions
from ..identity import with_keys
from ..namesakes import numbered
from .entries import rows_in, tables_of_file
from .importing import read_files
from .options import InputOptions
from .run_facts import rows_with_facts

log = logging.getLogger(__name__)

PARSED = pl.Schema(
    {name: t for name, t in FLAT_ROWS.items() if name not in ("packages", "commands")} | {"file": pl.String()}
)


def preview(
    paths: Sequence[str | PathLike[str]], pattern: str | None, options: InputOptions, config: Config
) -> pl.DataFrame:
    """With `pattern`, the name of one in logscan.toml or a regex, only what that pattern matches."""
    patterns = config.patterns if pattern is None else (_pattern_to_try(pattern, config, options.table),)
    check_patterns(patterns)
    frames = [PARSED.to_frame()]
    for receipt, reading in read_files(paths, patterns, options, "patterns only" if pattern else None):
        rows = rows_in(tables_of_file(receipt, reading))
        if reading.parsed.table is not None:
            rows = rows_with_facts(reading.parsed.table, receipt.facts)  # with no made-up ids
        elif rows["details"].count():  # namesakes get the positions that the store would give them
            as_history = rows.with_columns(job=pl.col("job_id").rank("dense"), when=0)
            rows = numbered(with_keys(as_history)).relabelled()
        if not rows.height:
            unknown = "no results in a format that logscan knows"
            log.warning("%s: %s", receipt.name, "the pattern matches no line" if pattern else unknown)
        frames.append(with_flat_keys(rows).with_columns(file=pl.lit(receipt.name)).select(PARSED.names()))
    return with_maps(pl.concat(frames))


def _pattern_to_try(text: str, config: Config, options: TableOptions) -> Pattern:
    named = {pattern.name: pattern for pattern in config.patterns}
    if text in named:
        return named[text]
    if "(" not in text:
        raise LogscanError(
            f"--pattern {text!r} is neither a regex with a (?P<value>...) group nor a pattern in "
            f"logscan.toml, which has: {', '.join(named) or 'none'}."
        )
    direction = cast(Direction | None, options.direction)
    return Pattern(name=options.metric or "value", regex=text, unit=options.unit, direction=direction)
