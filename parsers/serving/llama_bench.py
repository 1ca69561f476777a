"""llama.cpp's llama-bench: Markdown, JSON, JSON Lines and CSV."""

import re
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from ...core.errors import LogscanError
from ...core.records import Job
from ...core.times import parse_time
from ..csv_lines import csv_cells
from ..decimals import decimal_mark, read_number
from ..format import Line, UnreadableError, document, opening, rule
from .arguments import Arguments
from .runs import BenchmarkRun, RunFormat

_TEST = re.compile(r"((?:pp|tg)\d+(?:\+tg\d+)?)(?:@d(\d+))?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
# Before `backends`, each had a flag of its own.
_OLD_BACKENDS = {
    "cuda": "CUDA",
    "opencl": "OpenCL",
    "vulkan": "Vulkan",
    "kompute": "Kompute",
    "metal": "Metal",
    "sycl": "SYCL",
    "gpu_blas": "GPU BLAS",
    "blas": "BLAS",
}
_NO_SETTING = re.compile(r"build_.*|.*_info|model_.*|test_time|.*_[nt]s|n_(?:prompt|gen|depth)|params|t/s")
_is_no_setting = lru_cache(maxsize=256)(_NO_SETTING.fullmatch)
_NAMES_IN_MARKDOWN = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "embd": "embeddings",
    "nopo": "no_op_offload",
    "noh": "no_host",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "fitt": "fit_target",
    "fitc": "fit_min_ctx",
}
_SHORT_NAMES = {name: short for short, name in _NAMES_IN_MARKDOWN.items()}
# The JSON holds every setting, and the Markdown only those that were changed or swept. So that both give the
# same series, a setting at its default is no label. Where there are several, the newest version's is first.
_DEFAULTS = {
    "n_gpu_layers": ("-1", "99"),
    "flash_attn": ("-1", "auto", "0"),
    "n_batch": ("2048",),
    "n_ubatch": ("512",),
    "type_k": ("f16",),
    "type_v": ("f16",),
    "cpu_mask": ("0x0",),
    "poll": ("50",),
    "split_mode": ("layer",),
    "devices": ("auto",),
    "tensor_split": ("0.00",),
    "tensor_buft_overrides": ("none",),
    **dict.fromkeys(("use_mmap", "repack"), ("1",)),
    "load_mode": ("auto", "mmap"),
    "lazy_mode": ("auto",),
    **dict.fromkeys(("cpu_strict", "n_cpu_moe", "main_gpu", "no_kv_offload", "embeddings"), ("0",)),
    **dict.fromkeys(("no_op_offload", "no_host", "fit_target", "depth"), ("0",)),
    "test": (),
}
_ON_CPU = re.compile("CPU|BLAS|ZenDNN")


class LlamaBench(RunFormat):
    name, version = "llama-bench", 3
    reach = 2000  # with --verbose, each model's loading is logged between the rows

    def start(self) -> None:
        self.header: Line | None = None
        self.columns: list[str] = []
        self.rows = 0
        self.results: list[tuple[BenchmarkRun, str | None]] = []  # each with the commit of its build
        self.builds: dict[str | None, dict[str, Any]] = {}  # what was first stated of each

    @opening(r"\| *model *\|.*\| *test *\| *t/s *\|", has=("t/s |", "t/s  ", "|t/s|"))
    @opening(r"build_commit,build_number,.*,avg_ts,stddev_ts", has="avg_ts,stddev_ts")
    def table(self, line: Line) -> None:
        self.closed()
        self.header, self.rows = line, 0
        self.columns = _cells(line.text, "|" if line.text.startswith("|") else ",")

    @rule(r"\|[ :|-]+\|")
    def divider(self, line: Line) -> None:
        """Keeps the table open."""

    @rule(r"\|.*\| *(?:pp|tg) ?\d[^|]*\|[^|]+\|")
    def markdown_row(self, line: Line) -> None:
        self.rows += 1
        cells = _cells(line.text, "|")
        row = self._named(cells if len(cells) == len(self.columns) else _cells(line.text, " | "))
        test, numbers = _TEST.fullmatch(row["test"].replace(" ", "")), _NUMBER.findall(row["t/s"])
        if not (test and numbers and row["t/s"].startswith(numbers[0])):
            raise UnreadableError(f"{row['test']!r} gives {row['t/s']!r}, which is not a test and its speed")
        stated = {_NAMES_IN_MARKDOWN.get(name, name): cell for name, cell in row.items()}
        speed = read_number(numbers[0], ("," in row["t/s"] and decimal_mark(numbers)) or "point")
        stated |= {"test": test[1], "depth": test[2] or "0"}
        self.results.append((_run(line, stated, speed, None), None))

    @rule(r'"\w*","\d+",.*"')
    def csv_row(self, line: Line) -> None:
        self.rows += 1
        self.saved(line, self._named(csv_cells(line.text)))

    @rule(r"build: (\w+) \((\d+)\)")
    def footer(self, line: Line, commit: str, number: str) -> None:
        first = max(len(self.results) - self.rows, 0)
        self.results[first:] = [(run, build or commit) for run, build in self.results[first:]]
        self.builds.setdefault(commit, {"number": number})
        self.close()

    @rule(r"(?:main|llama_bench): error: (.*)")
    def error(self, line: Line, reason: str) -> None:
        self.warn(line, f"it stopped before its last test: {reason[:200]}")
        self.rows += 1

    @document("avg_ts", "n_prompt", "n_gen")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        stated = {name: str(int(cell) if isinstance(cell, bool) else cell) for name, cell in record.items()}
        if "backends" not in stated:
            old = (backend for flag, backend in _OLD_BACKENDS.items() if stated.get(flag) == "1")
            stated["backends"] = next(old, "CPU")
        parts = [
            f"{kind}{n}" for kind, n in (("pp", stated["n_prompt"]), ("tg", stated["n_gen"])) if n != "0"
        ]
        stated |= {"test": "+".join(parts), "depth": stated.get("n_depth", "0")}
        if size := int(record.get("model_size", 0)):
            stated["size"] = f"{size / 2**20:.2f} MiB" if size < 2**30 else f"{size / 2**30:.2f} GiB"
        try:
            time = parse_time(stated["test_time"]) if "test_time" in stated else None
        except LogscanError:
            raise UnreadableError(f"its test_time, {stated['test_time'][:40]!r}, is not a time") from None
        speed, commit = float(record["avg_ts"]), stated.get("build_commit")
        self.results.append((_run(line, stated, speed, [*map(float, record.get("samples_ts", ()))]), commit))
        build = self.builds.setdefault(commit, {"number": stated.get("build_number")})
        for name, fact in (("time", time), ("gpu", stated.get("gpu_info")), ("cpu", stated.get("cpu_info"))):
            build[name] = build.get(name) or fact or None

    def closed(self) -> None:
        if self.header and not self.rows:
            self.cannot_read(self.header, "no test's result follows its header")
        self.header = None

    def finish(self) -> None:
        # A log that compares two builds holds a job for each.
        jobs = {commit: _job(commit, **facts) for commit, facts in self.builds.items()}
        several = len(jobs) > 1
        for run, build in self.results:
            job = jobs.get(build)
            with self.other_job(f"llama.cpp {build}", job) if several and job else nullcontext():
                self.report(run)
        for job in () if several else jobs.values():
            self.state(
                commit=job.commit, time=job.time, gpu=job.gpu, packages=job.packages, context=job.context
            )

    def _named(self, cells: list[str]) -> dict[str, str]:
        if len(cells) != len(self.columns):
            raise UnreadableError(f"a row has {len(cells)} cells, and its header {len(self.columns)}")
        return dict(zip(self.columns, cells, strict=True))


def _run(line: Line, stated: Arguments, speed: float | None, samples: list[float] | None) -> BenchmarkRun:
    run = BenchmarkRun(line, LlamaBench.name, is_json=samples is not None, model=stated["model_type"])
    run.settings["backend"] = stated.get("backends")
    run.read(line, "throughput", speed, "tok/s", samples if samples and samples[1:] else None)
    on_cpu = _ON_CPU.search(stated.get("backends", ""))
    for name, cell in stated.items():
        # On the CPU the Markdown has the threads in place of the GPU's layers.
        if _is_no_setting(name) or (on_cpu and name == "n_gpu_layers"):
            continue
        defaults = () if on_cpu and name == "n_threads" else _DEFAULTS.get(name)
        if defaults is not None and cell not in defaults:
            run.params[_SHORT_NAMES.get(name, name)] = cell
        elif not defaults or cell != defaults[0]:  # its default is unknown, or differs between versions
            run.details[name] = cell
    return run


def _job(commit: str | None, number: str | None, cpu: str | None = None, **facts: Any) -> Job:
    known = commit if commit and re.fullmatch("[0-9a-f]{7,40}", commit) else None  # or "unknown"
    packages = {"llama.cpp": f"b{number}"} if known and number else {}
    return Job(commit=known, packages=packages, context={"cpu": cpu} if cpu else {}, **facts)


def _cells(text: str, separator: str) -> list[str]:
    return list(map(str.strip, text.strip("|").split(separator)))
