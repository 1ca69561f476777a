"""`go test -bench`. Every line is one repetition, and gives a row for each of its metrics."""

from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from ...params import Params, params_column
from ..format import Format, Line, dense, opening
from .cases import Case, case_of_path

METRICS = {
    "ns/op": "time",
    "sec/op": "time",
    "MB/s": "throughput",
    "B/op": "allocated_bytes",
    "allocs/op": "allocations",
}
_NAME = r"Benchmark[^a-z\s]\S*"
_RESULT = r"[-+]?(?:[0-9][0-9.e+-]*|NaN|Inf) +[^0-9\s]\S*"
_RESERVED = ("pkg", "cpu")
# From here on, a number that ends only some sub-benchmarks' names is a size or a digest.
_UNLIKELY_PROCS = 256
_HEADER_LINES = 3


class Go(Format):
    name, version = "go", 1

    def start(self) -> None:
        self._packages: list[tuple[int, str]] = []
        self._interrupted: list[tuple[int, str]] = []  # names whose result the benchmark's output pushed down
        self._statuses: list[tuple[Line, str | None, str, str]] = []
        self._header: dict[str, str] = {}
        self._header_line: int | None = None
        self._procs: set[str] = set()

    @dense(
        rf"\s*(?:(?P<name>{_NAME})\s+)?[0-9]+\s+(?P<results>{_RESULT}(?:\s+{_RESULT})*)",
        has=("Benchmark", " ns/op"),
    )
    def results(self, lines: pl.DataFrame) -> None:
        lines = self._with_packages(self._with_names(lines))
        if "goos" not in self._header:
            lines = lines.filter(pl.col("results").str.contains("/op|/s"))
        names = identify(lines.select("pkg", "name").unique())
        self._procs = set(names["procs"].drop_nulls().unique())
        lines = lines.join(
            names.drop("procs"), on=["pkg", "name"], how="left", nulls_equal=True, maintain_order="left"
        )
        self.add_frame(_by_metric(lines))

    @opening(r"(goos|goarch|pkg): (\S+)", has=("goos: ", "goarch: ", "pkg: "))
    def setting(self, line: Line, key: str, value: str) -> None:
        self._header_line = line.number
        if key == "pkg":
            self._packages.append((line.number, value))
        else:
            self._header[key] = value

    @opening(r"cpu: (.+)")
    def processor(self, line: Line, cpu: str) -> None:
        if self._header_line and line.number - self._header_line <= _HEADER_LINES:
            self._header["cpu"] = cpu

    @opening(rf"(?:{_NAME})?\s*--- (FAIL|SKIP): ({_NAME})(?: \(.*\))?", has=": Benchmark")
    def stopped(self, line: Line, word: str, name: str) -> None:
        # A failure is repeated for each parent.
        if not (self._statuses and self._statuses[-1][2].startswith(f"{name}/")):
            self._stop(line, name, "failed" if word == "FAIL" else "skipped")

    @opening(rf"({_NAME})(?: *\t(.*))?", has="Benchmark")
    def interrupted(self, line: Line, name: str, output: str | None) -> None:
        if output and output.startswith(("panic: ", "fatal error: ")):
            self._stop(line, name, "failed")
        else:
            self._interrupted.append((line.number, name))

    def _stop(self, line: Line, name: str, status: str) -> None:
        self._statuses.append((line, self._packages[-1][1] if self._packages else None, name, status))

    def _with_names(self, lines: pl.DataFrame) -> pl.DataFrame:
        if not lines["name"].has_nulls():
            return lines
        named = pl.DataFrame(self._interrupted, {"named_at": pl.Int64, "earlier": pl.String}, orient="row")
        is_its_result = pl.col("named_at") > pl.col("line").shift(fill_value=0)
        return (
            lines.join_asof(named, left_on="line", right_on="named_at")
            .with_columns(name=pl.coalesce("name", pl.when(is_its_result).then("earlier")))
            .drop_nulls("name")
        )

    def _with_packages(self, lines: pl.DataFrame) -> pl.DataFrame:
        packages = pl.DataFrame(self._packages, {"line": pl.Int64, "pkg": pl.String}, orient="row")
        return lines.join_asof(packages, on="line")

    def finish(self) -> None:
        for line, package, name, status in self._statuses:
            # Go adds the suffix only if the first trial run passed.
            base, _, ending = name.rpartition("-")
            has_suffix = ending in self._procs or (ending.isdigit() and "/" not in name)
            case = case_of_path(base if has_suffix else name, "=", _RESERVED)
            self.fail(line, case.model, status, params=case.params | {"pkg": package})
        if self._procs or "goos" in self._header:
            procs = next(iter(self._procs)) if len(self._procs) == 1 else None
            header = self._header
            machine = {"os": header.get("goos"), "arch": header.get("goarch"), "cpu": header.get("cpu")}
            self.state(context=machine | {"gomaxprocs": procs})


def identify(names: pl.DataFrame) -> pl.DataFrame:
    """Adds `model`, `params` and `procs` to one job's distinct `pkg` and `name`.

    Go ends each name with -GOMAXPROCS unless that is 1. It describes the machine, and so is left out, but
    for a benchmark that ran with several values, as with `-cpu 1,2,4`. There it is the param `cpu`.
    """
    name, base, procs = pl.col("name"), pl.col("base"), pl.col("procs")
    names = names.with_columns(procs=name.str.extract(r"-([0-9]{1,4})$")).with_columns(
        base=name.str.strip_suffix(("-" + procs).fill_null(""))
    )
    # With one CPU, sha-256 is all name. Other names then show that this run has no suffixes.
    has_plain_name = procs.is_null().all().over("pkg", "base").any().over("pkg")
    is_shared = (procs.n_unique() == 1) & (pl.len() > 1)
    has_none = has_plain_name | (~is_shared & (procs.cast(pl.Int32).max() >= _UNLIKELY_PROCS)).over("pkg")
    # A function's own name cannot hold a dash.
    is_certain = (~name.str.contains("/", literal=True)).any().over("pkg", "procs")
    is_suffix = is_certain | ~has_none
    names = names.with_columns(
        procs=pl.when(is_suffix).then(procs), base=pl.when(is_suffix).then(base).otherwise(name)
    )
    names = names.with_columns(cpu=pl.when(pl.len().over("pkg", "base") > 1).then(procs.fill_null("1")))
    names = names.with_columns(model=base, params=params_column({key: pl.col(key) for key in _RESERVED}))
    has_pairs = base.str.contains("=", literal=True)
    paired = names.filter(has_pairs)
    cases = [case_of_path(path, "=", _RESERVED) for path in paired["base"]]
    params = [
        (case.params | Params.from_json(more)).json
        for case, more in zip(cases, paired["params"], strict=True)
    ]
    paired = paired.with_columns(
        model=pl.Series([case.model for case in cases], dtype=pl.String),
        params=pl.Series(params, dtype=pl.String),
    )
    return pl.concat([names.remove(has_pairs), paired]).select("pkg", "name", "model", "params", "procs")


@lru_cache(maxsize=16)
def cases_named(names: Sequence[tuple[str | None, str]]) -> dict[tuple[str | None, str], Case]:
    """`identify` for a few packages and names."""
    frame = pl.DataFrame(list(names), {"pkg": pl.String, "name": pl.String}, orient="row")
    rows = identify(frame.unique()).iter_rows()
    return {
        (package, name): Case(model, Params.from_json(params)) for package, name, model, params, _ in rows
    }


def _by_metric(lines: pl.DataFrame) -> pl.DataFrame:
    words = pl.col("words")
    rows = lines.select(
        "line", "time", "text", "model", "params", words=pl.col("results").str.extract_all(r"\S+")
    )
    rows = rows.with_columns(
        value=words.list.gather_every(2), unit=words.list.gather_every(2, offset=1)
    ).drop("words")
    return rows.explode("value", "unit").with_columns(
        pl.col("value").cast(pl.Float64, strict=False), metric=pl.col("unit").replace(METRICS)
    )
