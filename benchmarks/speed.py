"""Times every command and every built-in format beside a yardstick, and prints the worst first, as Markdown.

    python benchmarks/speed.py [WORD...] [--scale 0.1] [--python] [--cpu] [--logs FOLDER] [--history TABLE]

With words, it times only the rows whose names hold one. To add a row, write a function under `@row`.
"""

import argparse
import gzip
import itertools
import os
import random
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from format_samples import SAMPLES, SERVING, Sample
from timing import Logscan, Timing, logscan, timed

GREP_AND_GZIP = r"""
import gzip, pathlib, re, sys
out = pathlib.Path(sys.argv[2])
out.mkdir()
for path in pathlib.Path(sys.argv[1]).iterdir():
    data = path.read_bytes()
    print(re.findall(rb"throughput[^:]*: +([\d.]+)", data))
    (out / f"{path.name}.gz").write_bytes(gzip.compress(data, 6))
"""
BARE_POLARS = "import sys, polars; polars.read_csv(sys.argv[1]).write_parquet(sys.argv[2])"
OUT = "out"  # a store or a file, which is removed before each run
RESULTS = 150_000


class Yardstick(NamedTuple):
    name: str
    command: Logscan | list


START_UP = Yardstick(
    "importing Polars, NumPy and Typer", [sys.executable, "-c", "import polars, numpy, typer"]
)
ROWS = {}


def row(name, at_most=None, in_python=False):
    """The function writes its inputs in the working folder, and returns a command and its yardstick."""

    def register(prepare):
        ROWS[name] = prepare, at_most, in_python
        return prepare

    return register


def once(name, write):
    """The path of an input that rows share. `write` is called with it, unless it is there."""
    if not (path := Path(name)).exists():
        write(path)
    return path


def folder_of(name, files):
    def write(folder):
        folder.mkdir()
        for file, text in files:
            (folder / file).write_bytes(text if isinstance(text, bytes) else text.encode())

    return once(name, write)


def scaled(count, options):
    return max(round(count * options.scale), 2)


def importing(path, **flags):
    return logscan("import", path, store=OUT, **flags)


def plain_script(folder):
    return Yardstick("a script that greps and gzips", [sys.executable, "-c", GREP_AND_GZIP, folder, OUT])


def sample_file(name, results):
    path = "".join(filter(str.isalnum, name)) + f"-{results}" + (".json" if "JSON" in name else ".log")
    return once(path, lambda path: path.write_bytes(SAMPLES[name].text(results).encode()))


def like_go(options):
    return Yardstick("as many in Go's format", importing(sample_file("Go", scaled(RESULTS, options))))


def one_format(name, options):
    return importing(sample_file(name, scaled(RESULTS, options))), like_go(options)


for _name in SAMPLES.keys() - {"Go"}:
    row(f"import 150,000 results: {_name}", at_most=2)(partial(one_format, _name))
row("import 150,000 results: Google Benchmark, in Python", 2, True)(partial(one_format, "Google Benchmark"))


@row("import 150,000 results: Go")
def go_results(options):
    return like_go(options).command, START_UP


def pattern_config():
    regex = r"bench (?P<model>\S+) size=(?P<size>\d+) took (?P<value>[\d.]+) ms"
    text = f"[patterns.time]\nregex = '{regex}'\nunit = 'ms'\ndirection = 'lower'\n"
    return once("pattern.toml", lambda path: path.write_text(text))


PATTERNED = Sample("", 1, "2026-03-01 12:00:00,678 - toy - INFO - bench case_@N size=64 took @V ms\n")


@row("import 150,000 results: a user's pattern", at_most=2)
def pattern_results(options):
    log = once("pattern.log", lambda path: path.write_text(PATTERNED.text(scaled(RESULTS, options))))
    return importing(log, config=pattern_config()), like_go(options)


@row("import 2,000 small logs with a user's pattern")
def pattern_logs(options):
    logs = folder_of("patterned", ((f"{n}.log", PATTERNED.text(20, n)) for n in range(scaled(2000, options))))
    return importing(logs, config=pattern_config()), plain_script(logs)


@row("import 2,000 small Go logs")
def go_logs(options):
    logs = folder_of("go", ((f"{n}.log", SAMPLES["Go"].text(20, n)) for n in range(scaled(2000, options))))
    return importing(logs), plain_script(logs)


@row("import 2,000 serving logs of 40 kB with progress bars", at_most=3)
def serving_logs(options):
    def log(seed):
        rng = random.Random(seed)
        bars = (
            f"\r{n // 8:3}%|{'█' * (n // 200):4}| {n}/800 [00:{n // 20:02}<00:{40 - n // 20:02}, "
            f"{rng.uniform(15, 25):.2f}it/s]"
            for n in range(801)
        )
        sample = Sample("", 1, SERVING.replace("@BARS", "".join(bars) + "\n"), between="\0")
        return sample.text(1, seed).partition("\0")[0]

    logs = folder_of("serving", ((f"{5000 + n}.log", log(n)) for n in range(scaled(2000, options))))
    return importing(logs), plain_script(logs)


@row("import 20,000 small JSON files")
def small_json_files(options):
    sample = SAMPLES["vLLM serve, JSON"]
    texts = ((f"run-{n}.json", sample.text(1, n).splitlines()[0]) for n in range(scaled(20_000, options)))
    files = folder_of("json", texts)
    return importing(files), plain_script(files)


@row("import 1 GB of large GitHub logs", at_most=1)
def large_logs(options):
    """Each copy starts with a line of its own, so that the store keeps them all."""
    from logscan.fixtures.smoke_logs import published_jobs, smoke_log

    def copies():
        real = [path.read_bytes() for path in sorted(options.logs.iterdir())] if options.logs else []
        logs = real or [smoke_log(job, 1_500_000) for job in published_jobs()[:5]]
        packed, size = itertools.cycle([(len(log), gzip.compress(log, 6)) for log in logs]), 0
        for number, (length, body) in enumerate(packed, 10_000_000_000):
            yield f"{number}.log.gz", gzip.compress(b"copy %d\n" % number) + body
            if (size := size + length) >= scaled(1e9, options):
                return

    logs = folder_of("large", copies())
    return importing(logs), Yardstick("`rg -z`", ["rg", "-z", "Z hf_Bert", logs])


@row("import a CSV table of a million rows")
def large_table(options):
    def write(path):
        rng = random.Random(0)
        with path.open("w") as file:
            file.write("model,time,commit,value,unit\n")
            for run in range(scaled(1000, options)):
                job = f"{date(2024, 1, 1) + timedelta(run)}T03:00:00Z,{rng.getrandbits(160):040x}"
                file.writelines(f"suite/case_{n},{job},{rng.gauss(100, 1):.4f},ms\n" for n in range(1000))

    table = once("table.csv", write)
    return importing(table), Yardstick("Polars, to Parquet", [sys.executable, "-c", BARE_POLARS, table, OUT])


@row("import a small file of every format")
@row("import a small file of every format, in Python", in_python=True)
def every_format(options):
    files = ((f"format-{n}.txt", sample.text(20)) for n, sample in enumerate(SAMPLES.values()))
    return importing(folder_of("every", files)), START_UP


@row("import one small log")
def small_log(options):
    return importing(sample_file("vLLM serve", 20)), START_UP


@row("parse one small log")
def parse_small_log(options):
    return logscan("parse", sample_file("vLLM serve", 20)), START_UP


@row("discover in a log of 10,000 lines")
def discover(options):
    log = once("unknown.log", lambda path: path.write_text(PATTERNED.text(scaled(10_000, options))))
    return logscan("discover", log), START_UP


def on_serving_store(command, options, **flags):
    fill = serving_logs(options)[0]
    store = once("serving-store", lambda path: timed(logscan("import", *fill.arguments, store=path)))
    return logscan(command, store=store, **flags), START_UP


for _name in ("list", "store info", "store verify", "store rebuild"):
    row(f"{_name}, of 2,000 serving logs")(partial(on_serving_store, _name))
row("export, of 2,000 serving logs")(partial(on_serving_store, "export", output=OUT, format="csv"))


def history_table(options):
    import polars as pl
    from synthetic_histories import short_series

    if options.history:
        return pl.read_csv(options.history, infer_schema=False)
    return short_series(scaled(3700, options), 10)


def stored(name, rows):
    rows.write_csv(table := Path(f"{name}.csv"))
    return once(name, lambda path: timed(logscan("import", table, store=path)))


def on_history(command, options, **flags):
    return logscan(command, store=stored("history", history_table(options)), **flags), START_UP


for _name in ("stats", "changes", "threshold"):
    row(f"{_name}, on a history of 3,700 series", at_most=5)(partial(on_history, _name))
row("changes, on a history of 3,700 series, in Python", 5, True)(partial(on_history, "changes"))
row("report, on a history of 3,700 series", at_most=10)(partial(on_history, "report", output=OUT))


@row("watch, on a history of 3,700 series", at_most=7)
def watch(options):
    return on_history("watch", options, dry_run=True, until=history_table(options)["time"].max())


@row("check, on a history of 3,700 series", at_most=5)
def check(options):
    rows = history_table(options)
    newest = rows["time"] == rows["time"].max()
    rows.filter(newest).write_csv("newest.csv")
    return logscan("check", "newest.csv", store=stored("earlier", rows.filter(~newest))), START_UP


def on_single_points(command, options):
    from synthetic_histories import short_series

    return logscan(command, store=stored("single", short_series(scaled(20_000, options), 1))), START_UP


def on_large_store(command, options, *arguments, **flags):
    from synthetic_histories import large_store

    store = once("large-store", lambda path: large_store(path, scaled(100_000, options)))
    return logscan(command, *arguments, store=store, **flags), START_UP


for _name in ("stats", "changes"):
    row(f"{_name}, on 20,000 series of one point")(partial(on_single_points, _name))
row("changes, on 20 million rows")(partial(on_large_store, "changes", format="json"))
row("stats MODEL, on 20 million rows")(lambda options: on_large_store("stats", options, "model_17"))


def two_go_logs(results, options):
    """Each benchmark has ten results, as `go test -count 10` gives."""
    count = scaled(results // 10, options)
    logs = [Path(f"{side}-{results}.txt") for side in ("old", "new")]
    for side, log in enumerate(logs):
        runs = (SAMPLES["Go"].text(count, 10 * side + run).splitlines(keepends=True) for run in range(10))
        head, lines = SAMPLES["Go"].head, zip(*(run[3:-1] for run in runs), strict=True)
        log.write_text(head + "".join(itertools.chain(*lines)) + SAMPLES["Go"].tail)
    return logscan("compare", *logs, store=OUT), Yardstick("benchstat", ["benchstat", *logs])


row("compare two Go logs of 20,000 results", at_most=2)(partial(two_go_logs, 20_000))
row("compare two Go logs of 200,000 results", at_most=1)(partial(two_go_logs, 200_000))


@row("--help")
def usage(options):
    return [Path(sys.executable).with_name("logscan"), "--help"], START_UP


def timed_afresh(command, in_python=False):
    if os.path.isfile(OUT):
        os.remove(OUT)
    shutil.rmtree(OUT, ignore_errors=True)
    return timed(command, in_python)


def prepared(name, options):
    return ROWS[name][0](options)


def measure(names, options):
    """Each row's line of the table, with its ratio as a share of what is allowed."""
    yardsticks = {}
    for name in names:
        _, at_most, in_python = ROWS[name]
        with ProcessPoolExecutor(1) as apart:  # so that the inputs' memory is freed
            command, yardstick = apart.submit(prepared, name, options).result()
        runs = [timed_afresh(command, in_python or options.python) for _ in range(options.rounds)]
        ours = Timing(*map(statistics.median, zip(*runs, strict=True)))
        ratio, against = 0, ""
        program = "" if isinstance(yardstick.command, Logscan) else str(yardstick.command[0])
        if not program or shutil.which(program):
            if (key := repr(yardstick)) not in yardsticks:
                runs = [timed_afresh(yardstick.command) for _ in range(3)]
                yardsticks[key] = Timing(*map(statistics.median, zip(*runs, strict=True)))
            mine, theirs = (
                one.cpu_seconds if options.cpu else one.seconds for one in (ours, yardsticks[key])
            )
            ratio, against = mine / theirs, f"{yardstick.name}, {theirs:.2f} s"
        cells = (name, f"{ours.seconds:.2f}", f"{ours.cpu_seconds:.2f}", f"{ours.megabytes:,.0f}", against)
        line = f"| {' | '.join(cells)} | {f'{ratio:.1f}' if ratio else ''} | {at_most or ''} |"
        print(line, file=sys.stderr)
        yield (ratio / at_most if at_most else 0, ratio), line


def shortened(lines):
    """Of the formats, only the three slowest, the middle one, the fastest and Go."""
    formats = [line for line in lines if "as many in Go's format" in line]
    left_out = {*formats[3:-1]} - {*formats[len(formats) // 2 :][:1]}
    return [line for line in lines if line not in left_out]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="time only the rows whose names hold one of these")
    parser.add_argument("--scale", type=float, default=1, help="multiply the size of each large input")
    parser.add_argument("--python", action="store_true", help="call Python's functions in every row")
    parser.add_argument("--cpu", action="store_true", help="take ratios of CPU time, as on a busy machine")
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many runs")
    parser.add_argument("--logs", type=lambda path: Path(path).resolve(), help="a folder of real, large logs")
    parser.add_argument("--history", type=lambda path: Path(path).resolve(), help="a real history, as CSV")
    parser.add_argument("--keep", type=Path, help="keep the inputs in this folder, and use those that it has")
    parser.add_argument("--short", action="store_true", help="leave most formats out of the final table")
    options = parser.parse_args()
    words = [word.lower() for word in options.words] or [""]
    names = sorted(name for name in ROWS if any(word in name.lower() for word in words))
    # An installed package has its bytecode, and a checkout gets it from a first run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)) / f"scale-{options.scale:g}"
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        timed_afresh(small_log(options)[0])
        lines = [line for _, line in sorted(measure(names, options), reverse=True)]
    print("| Work | Seconds | CPU seconds | MB | Set against | Ratio | Aim |\n|---|--:|--:|--:|---|--:|--:|")
    print("\n".join(shortened(lines) if options.short else lines))


if __name__ == "__main__":
    main()
