"""`go test -bench`. Every line is one repetition, and gives a row for each of its metrics."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import polars as pl

from ...core.frames import hashed
from ...core.labels import Labels, labels_column, labels_of_pairs
from ..columns import Matches
from ..format import Line, dense, document, opening
from ..shell import shown
from .cases import BenchmarkTool, Case

METRICS = {
    "ns/op": "time",
    "sec/op": "time",
    "MB/s": "throughput",
    "B/op": "allocated_bytes",
    "allocs/op": "allocations",
}
_NAME = r"Benchmark[^a-z\s]\S*"
_RESULT = r"[-+]?(?:[0-9][0-9.e+-]*|NaN|Inf) +[^0-9\s]\S*"
_STOPPED = rf"(?:{_NAME})?\s*--- (?:FAIL|SKIP): {_NAME}(?: \(.*\))?"
# A test binary that is run without `go test` prints no line for its package.
_DIED = r"\S+ *\t(?:(?:panic|fatal error|signal|SIG[A-Z]+): .*|exit status [1-9][0-9]*)"
# A panic in a benchmark's first trial comes before its name is printed, so only the stack shows that.
_FRAME = r"[\w./%-]+\.Benchmark[A-Z0-9_]\w*(?:\.func[0-9.]+)?\(0x[0-9a-f]+\??\)"
_PACKAGE_FAILED = r"FAIL\t\S+\t[0-9.]+s"
_LINE = (
    rf"\s*(?:(?P<name>{_NAME})\s+)?[0-9]+\s+(?P<results>{_RESULT}(?:\s+{_RESULT})*)"
    rf"|(?P<other>pkg: \S+|{_STOPPED}|{_FRAME}|{_PACKAGE_FAILED}|{_NAME}(?: *\t.*)?)"
)
_EVENT_STARTS = ("Benchmark", "--- FAIL: Benchmark", "pkg: ", "FAIL\\t")
_IN_EVENTS = (*(f'"Output":"{start}' for start in _EVENT_STARTS), " ns/op\\")
# From here on, a number that ends only some sub-benchmarks' names is a size or a digest.
_UNLIKELY_PROCS = 256
_PROCS = "gomaxprocs="
_HEADER_LINES = 3
_NAMES_AT_ONCE = 50_000  # which bounds the memory for their parts


class Go(BenchmarkTool):
    may_omit = "pkg chart"
    name, version = "go", 5

    def start(self) -> None:
        self._machine: dict[str, str] = {}
        self._header_line: int | None = None
        self._events = Matches(["name", "results", "other"])
        self._package: str | None = None
        self._lists_procs = False
        self._commands: dict[int, str | None] = {0: None}  # by line

    @opening(shown("go test"), has="go test ")
    def invoked(self, line: Line, command: str) -> None:
        self.note_command(line, command)
        self._commands[line.number] = self.command

    @opening(r"go(os|arch): (\S+)", has=("goos: ", "goarch: "))
    def platform(self, line: Line, key: str, value: str) -> None:
        self._machine[key], self._header_line = value, line.number

    @opening(r"cpu: (.+)")
    def processor(self, line: Line, cpu: str) -> None:
        if self._header_line and line.number - self._header_line <= _HEADER_LINES:
            self._machine["cpu"] = cpu

    @document("Action", "Output", has=_IN_EVENTS)
    def event(self, line: Line, record: dict[str, Any]) -> None:
        """With -json, each piece of the text is an event. A name and its result can be two."""
        text = record["Output"].rstrip()
        if re.match(r"(?:goos|goarch|cpu): ", text):
            self._machine.update([text.split(": ", 1)])
        elif found := re.fullmatch(_LINE, text):
            at = Line(line.number, text, line.stamp)
            if (package := record.get("Package")) != self._package:
                self._package = package
                self._events.add_line(at, {"other": f"pkg: {package}"})
            self._events.add_line(at, found.groupdict())

    def finish(self) -> None:
        if self._events.count:
            self.lines(self._events.frame())

    @dense(_LINE, has=("Benchmark", " ns/op", "pkg: ", "FAIL\t"))
    def lines(self, lines: pl.DataFrame) -> None:
        other = pl.col("other")
        # A benchmark that prints something parts its name from its result.
        parted = other.str.extract(rf"^({_NAME})").shift()
        package = other.str.extract("^pkg: (.+)")
        lines = lines.with_columns(
            pkg=package.forward_fill(), run=package.cum_count(), name=pl.coalesce("name", parted)
        )
        results = lines.filter(other.is_null() & pl.col("name").is_not_null())
        nameless = lines.filter(pl.col("name").is_null() & pl.col("results").str.contains(" ns/op"))
        for number, text in nameless.select("line", "text").head(1).iter_rows():
            self.cannot_read(Line(number, text), "other output parts this result from its name")
        if not self._machine:
            results = results.filter(pl.col("results").str.contains("/op|/s"))
        suffixes = self._add_results(results) if results.height else set()
        stopped = lines.filter(other.str.contains(rf"^(?:{_STOPPED}|{_FRAME}|{_DIED})$"))
        explained = self._add_statuses(stopped, suffixes)
        for end in lines.filter(other.str.starts_with("FAIL\t")).iter_rows(named=True):
            if end["run"] not in explained and end["pkg"] == end["other"].split("\t")[1]:
                self._add_package_failure(
                    lines.filter(pl.col("line") <= end["line"], run=end["run"]), suffixes
                )
        if suffixes or self._machine:
            self.state(context=self._machine | {"gomaxprocs": min(suffixes) if len(suffixes) == 1 else None})

    def _add_results(self, lines: pl.DataFrame) -> set[str]:
        """Returns the values of GOMAXPROCS that the names end with."""
        # Joining on the texts themselves would copy them.
        key = hashed(pl.col("pkg"), pl.col("name")).alias("key")
        distinct = lines["pkg", "name"].filter(key.is_first_distinct())
        names = _identified(*(tuple(column.to_list()) for column in distinct))
        found = lines.select(key).join(names.select(key).with_row_index(), "key", maintain_order="left")
        lines = lines.hstack(names["model", "params", "details"][found["index"]])
        self._add(_by_metric(lines))
        self._lists_procs = names["details"].count() > 0
        return set(names["procs"].drop_nulls().unique())

    def _add_package_failure(self, run: pl.DataFrame, suffixes: set[str]) -> None:
        """Fails the benchmark that was running, or else the package. `run` ends with the FAIL line."""
        other = pl.col("other")
        started = run.filter(other.str.starts_with("Benchmark") | pl.col("results").is_not_null())
        # With -v each name is printed alone, before the benchmark's first trial.
        announced = started.filter(other.str.contains(rf"^{_NAME}$"))
        if announced.height:
            started = announced
        if started.is_empty():  # only tests ran
            return
        if started["results"][-1] is None:
            self._add_statuses(started.tail(1), suffixes)
        else:
            failure = run.tail(1).with_columns(model="pkg", status=pl.lit("failed"), details=None)
            self._add(failure.with_columns(metric=pl.lit("run_status")))

    def _add_statuses(self, lines: pl.DataFrame, suffixes: set[str]) -> set[int]:
        """Returns the runs in which a benchmark failed."""
        previous = ""
        failed: set[str] = set()
        runs: set[int] = set()
        stopped = []
        for index, (text, package, run) in enumerate(lines["other", "pkg", "run"].iter_rows()):
            name = re.findall(_NAME, text)[-1 if re.fullmatch(_STOPPED, text) else 0]
            if re.fullmatch(_FRAME, text):
                path, name = re.findall(r"(.+?)(?:_test)?\.(Benchmark\w+)", text)[0]
                package = unquote(path)
                if name in failed:
                    continue
            if previous.startswith(f"{name}/"):  # a failure is repeated for each parent
                continue
            previous = name
            # Go adds the suffix only if the first trial run passed.
            base, _, ending = name.rpartition("-")
            has_suffix = ending in suffixes or (ending.isdigit() and "/" not in name)
            status = "skipped" if "--- SKIP" in text else "failed"
            if status == "failed":
                failed.add(re.split("[/-]", name)[0])
                runs.add(run)
            details = _PROCS + ending if has_suffix and self._lists_procs else None
            stopped.append((index, base if has_suffix else name, package, status, details))
        if stopped:
            schema = {"index": pl.Int64} | dict.fromkeys(["base", "pkg", "status", "details"], pl.String)
            names = pl.DataFrame(stopped, schema, orient="row")
            rows = names.drop("index").hstack(lines["line", "time", "text"][names["index"]])
            self._add(_with_cases(rows).with_columns(metric=pl.lit("run_status")))
        return runs

    def _add(self, rows: pl.DataFrame) -> None:
        """Adds the command that printed each row to its details."""
        if len(self._commands) > 1:
            latest = pl.Series(list(self._commands)).search_sorted(rows["line"]) - 1
            commands = pl.Series(list(self._commands.values()), dtype=pl.String).gather(latest)
            both = pl.concat_str(pl.lit(commands), "details", separator=" ", ignore_nulls=True)
            rows = rows.with_columns(details=both.replace("", None))
        self.add_frame(rows)


@lru_cache(maxsize=8)  # a project's logs repeat the same names
def _identified(packages: Sequence[str | None], printed: Sequence[str]) -> pl.DataFrame:
    """One job's distinct `pkg` and `name`, beside their `model`, `params`, `details` and `procs`.

    Go ends each name with -GOMAXPROCS unless that is 1. It mostly describes the machine, so it is no label.
    With `-cpu 1,2,4` it tells namesakes apart.
    """
    names = pl.DataFrame([packages, printed], {"pkg": pl.String, "name": pl.String}, orient="col")
    name, base, procs = pl.col("name"), pl.col("base"), pl.col("procs")
    names = names.with_columns(procs=name.str.extract(r"-([0-9]{1,4})$")).with_columns(
        base=name.str.strip_suffix(("-" + procs).fill_null(""))
    )
    # Only names that end differently can share a base, and grouping a million by theirs is slow.
    by_base = ["pkg", "base"] if names["procs"].n_unique() > 1 else None
    # With one CPU, sha-256 is all name. Other names then show that this run has no suffixes.
    has_plain_name = procs.is_null().all().over(by_base or "pkg").any().over("pkg")
    is_shared = (procs.n_unique() == 1) & (pl.len() > 1)
    has_none = has_plain_name | (~is_shared & (procs.cast(pl.Int32).max() >= _UNLIKELY_PROCS)).over("pkg")
    # A function's own name cannot hold a dash.
    is_certain = (~name.str.contains("/", literal=True)).any().over("pkg", "procs")
    is_suffix = is_certain | ~has_none
    names = names.with_columns(
        procs=pl.when(is_suffix).then(procs), base=pl.when(is_suffix).then(base).otherwise(name)
    )
    # Details that are all alike say nothing, and would cost time in every later command.
    names = names.with_columns(details=pl.when(procs.n_unique() > 1).then(_PROCS + procs))
    return _with_cases(names).select("pkg", "name", "model", "params", "details", "procs")


def _with_cases(names: pl.DataFrame) -> pl.DataFrame:
    """Adds `model` and `params`. The `base` Sort/size=64/stable is Sort/stable with size=64."""
    base = pl.col("base")
    has_pairs = base.str.contains("=", literal=True)
    plain = names.remove(has_pairs).with_columns(model=base, params=labels_column({"pkg": pl.col("pkg")}))
    paired = map(_with_pairs, names.filter(has_pairs).iter_slices(_NAMES_AT_ONCE))
    return pl.concat([plain, *paired])


def _with_pairs(names: pl.DataFrame) -> pl.DataFrame:
    key, part = pl.col("key"), pl.col("part")
    # The first part is the function's name, and never a pair.
    parts = names.select(part=pl.col("base").str.split("/")).with_row_index().explode("part")
    is_later = pl.col("index").diff() == 0
    parts = parts.with_columns(key=pl.when(is_later).then(part.str.extract(r"^([A-Za-z_]\w*)=[^=]+$")))
    is_pair = key.is_not_null() & (key != "pkg") & pl.struct("index", "key").is_first_distinct()
    parts = parts.with_columns(key=pl.when(is_pair).then(key))
    models = (
        parts.filter(key.is_null()).group_by("index", maintain_order=True).agg(part)["part"].list.join("/")
    )
    pairs = [parts.drop_nulls("key").select("index", "key", value=part.str.slice(key.str.len_chars() + 1))]
    pairs.append(names.with_row_index().select("index", key=pl.lit("pkg"), value="pkg"))
    return names.with_columns(model=models, params=labels_of_pairs(pl.concat(pairs), names.height))


@lru_cache(maxsize=16)
def cases_named(names: Sequence[tuple[str | None, str]]) -> dict[tuple[str | None, str], Case]:
    """The case of each package and name. They may repeat."""
    rows = _identified(*zip(*dict.fromkeys(names), strict=True)).iter_rows() if names else ()
    return {
        (package, name): Case(model, Labels.from_json(params), Labels({"gomaxprocs": details and procs}))
        for package, name, model, params, details, procs in rows
    }


def _by_metric(lines: pl.DataFrame) -> pl.DataFrame:
    pair = pl.col("pair")
    pairs = pl.col("results").str.extract_all(r"[^ \t]+ +[^ \t]+")
    rows = lines.select("line", "time", "text", "model", "params", "details", pair=pairs).explode("pair")
    parts = pair.str.splitn(" ", 2).struct.rename_fields(["value", "unit"])
    rows = rows.with_columns(parts).unnest("pair").with_columns(pl.col("unit").str.strip_chars_start())
    return rows.with_columns(
        pl.col("value").cast(pl.Float64, strict=False), metric=pl.col("unit").replace(METRICS)
    )
