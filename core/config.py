"""logscan.toml: named queries, users' patterns and models, and decisions that last."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import webencodings

from .errors import LogscanError
from .metrics import Direction, Metric, words_of

if TYPE_CHECKING:
    from jsonschema import ValidationError

SCHEMA = Path(__file__).parent.parent / "schemas" / "config.json"
# A pattern made by this flag has it as the start of its name, and as its source in the store.
TAKE = "--take"


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which jobs to fetch. None leaves a field open."""

    service: str | None = None
    repo: str | None = None
    workflow: str | None = None
    branch: str | None = None
    job: str | None = None  # text that the job's name holds
    last: int | None = None
    since: str | None = None
    until: str | None = None
    event: str | None = None  # what started the run
    artifacts: str | None = None  # a glob for the artifacts to read as well as the logs


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """A user's format: a number's label, a regex whose named groups fill a measurement, or JSON paths."""

    name: str
    regex: str = ""
    unit: str | None = None
    direction: Direction | None = None
    metric: str | None = None  # the pattern's name, unless this or a group gives one
    model: str | None = None  # for lines that name none
    context: tuple[str, ...] = ()  # regexes whose groups apply to the rows after their latest match
    decimal: str | None = None  # point or comma
    json: tuple[tuple[str, str], ...] = ()  # each field with its path
    label: str = ""
    fact: str | None = None  # the name of the job's context that the regex reads, in place of results

    def __post_init__(self) -> None:
        # TOML and JSON give lists and tables, which cannot be hashed.
        object.__setattr__(self, "context", tuple(self.context))
        object.__setattr__(self, "json", tuple(sorted(dict(self.json).items())))

    @classmethod
    def taking(cls, label: str) -> "Pattern":
        """The pattern for `--take LABEL`."""
        if not re.search(r"[^\W_]|\*", label):
            raise LogscanError(f"--take {label!r} names no label. `logscan discover FILE` lists them.")
        return cls(name=f"{TAKE} {_spelling(label)}", label=label.strip())


@dataclass(frozen=True, kw_only=True)
class UserModel:
    """A model that `reproduce` can run: a Python factory, or a command whose output is parsed."""

    factory: str | None = None  # "file.py:function" or "module:function"
    command: str | list[str] | None = None
    metric: str | None = None
    mode: str | None = None
    dtype: str | None = None
    batch_size: int | None = None


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The project's whole suite as one command."""

    run: str | list[str] | None = None
    build: str | None = None  # at the top of a checkout
    results: str | None = None  # the file that it writes, if it does not print them
    keep: tuple[str, ...] = ()  # paths that every commit takes from the newest one
    folder: Path | None = None  # where it runs, and what its paths are relative to


@dataclass(frozen=True, kw_only=True)
class Decision:
    """An accepted change, an excluded job or a muted series."""

    reason: str
    model: str = "*"
    metric: str = "*"
    commit: str | None = None
    job: str | None = None

    def covers(self, model: str, metric: str) -> bool:
        return matches(model, self.model) and matches(metric, self.metric)


@dataclass(frozen=True, kw_only=True)
class GateRule:
    """What `check` fails on, for some series. None leaves a setting as it is."""

    model: str = "*"
    metric: str = "*"
    min_change: float | None = None  # in percent
    max_change: float | None = None
    strict: bool | None = None
    missing: str | None = None  # fail or warn

    def covers(self, model: str, metric: str) -> bool:
        return matches(model, self.model) and matches(metric, self.metric)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """How to compute a series from a job's others."""

    name: str
    kind: str  # geomean, mean, pass_rate or best
    metric: str | None = None
    model: str = "*"
    over: str = ""  # the label whose best value is sought
    at_most: Mapping[str, float] = field(default_factory=dict)  # limits on other metrics, for best
    at_least: Mapping[str, float] = field(default_factory=dict)
    fewest: int = 1  # a job with fewer models than this gets no point


def has_wildcard(name: str) -> bool:
    return "*" in name or "?" in name


def matches(name: str, wanted: str) -> bool:
    # Brackets are common in benchmark names, so only * and ? are special.
    return fnmatchcase(name, wanted.replace("[", "[[]"))


def label_matches(label: str, wanted: str) -> bool:
    """Like `matches`, but ignores case and punctuation."""
    return fnmatchcase(_spelling(label), _spelling(wanted))


def _spelling(label: str) -> str:
    return "*".join(map(words_of, label.split("*")))


@dataclass(frozen=True, kw_only=True)
class Renames:
    """Maps each old name to its newest one."""

    model: Mapping[str, str] = field(default_factory=dict)
    param: Mapping[str, str] = field(default_factory=dict)  # each as NAME=VALUE
    metric: Mapping[str, str] = field(default_factory=dict)
    job_name: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Config:
    path: Path | None = None
    queries: Mapping[str, Query] = field(default_factory=dict)
    patterns: tuple[Pattern, ...] = ()
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    models: Mapping[str, UserModel] = field(default_factory=dict)
    benchmark: Benchmark = Benchmark()
    accepted: tuple[Decision, ...] = ()
    excluded: tuple[Decision, ...] = ()
    muted: tuple[Decision, ...] = ()
    gates: tuple[GateRule, ...] = ()
    renamed: Renames = Renames()
    summaries: tuple[Summary, ...] = ()
    layout: str | None = None

    def taking(self, labels: Iterable[str]) -> "Config":
        """This config, with a `--take` pattern for each of these labels that no pattern reads yet."""
        known = {_spelling(pattern.label) for pattern in self.patterns if pattern.label}
        added = {_spelling(label): Pattern.taking(label) for label in labels}
        return replace(self, patterns=(*self.patterns, *(added[name] for name in added if name not in known)))

    def source_of(self, pattern: Pattern) -> str:
        return TAKE if pattern.name.startswith(TAKE) else str(self.path)

    def definition(self, model: str) -> UserModel | None:
        """The entry of that name in [models], else the longest wildcard that matches it, else [benchmark]."""
        wildcards = (name for name in self.models if matches(model, name))
        entry = self.models.get(model) or self.models.get(max(wildcards, key=len, default=model))
        return entry or (UserModel(command=self.benchmark.run) if self.benchmark.run else None)


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """Reads the named file, or the nearest logscan.toml from the current folder upward."""
    if path is None:
        nearby = (folder / "logscan.toml" for folder in (Path.cwd(), *Path.cwd().parents))
        path = next(filter(os.path.isfile, nearby), None)
        if path is None:
            return Config()
    file = Path(path).expanduser().resolve()
    try:
        data = _read(file)
        _validate(data, file)
    except RecursionError:
        raise LogscanError(
            f"{file} is nested past the limit of about 300 levels. No setting needs more than four."
        ) from None

    def decisions(section: str) -> tuple[Decision, ...]:
        return tuple(Decision(**{k: str(v) for k, v in item.items()}) for item in data.get(section, ()))

    suite = data.get("benchmark", {})
    return Config(
        path=file,
        queries={name: Query(**query) for name, query in data.get("queries", {}).items()},
        patterns=(
            *(Pattern(name=name, **item) for name, item in data.get("patterns", {}).items()),
            *(_context_pattern(*item) for item in data.get("context", {}).items()),
        ),
        metrics={name: Metric(m.get("unit"), m["direction"]) for name, m in data.get("metrics", {}).items()},
        models={name: UserModel(**model) for name, model in data.get("models", {}).items()},
        benchmark=Benchmark(**suite | {"keep": tuple(suite.get("keep", ()))}, folder=file.parent),
        accepted=decisions("accepted"),
        excluded=decisions("excluded"),
        muted=decisions("muted"),
        gates=tuple(map(_gate_rule, data.get("gates", ()))),
        layout=data.get("import", {}).get("layout"),
        summaries=tuple(Summary(name=name, **item) for name, item in data.get("summaries", {}).items()),
        renamed=Renames(
            **{f.name: _newest_names(data.get("renamed", []), f.name, file) for f in fields(Renames)}
        ),
    )


def _context_pattern(name: str, label: str) -> Pattern:
    """An entry of [context] becomes a pattern, so the store remembers it and applies it to archived logs."""
    regex = rf"^\s*{re.escape(label.rstrip(':= '))}\s*[:=]\s*(?P<fact>\S.*?)\s*$"
    return Pattern(name=f"context.{name}", regex=regex, fact=name)


def _gate_rule(entry: dict[str, Any]) -> GateRule:
    sizes = {key: float(str(value).removesuffix("%")) for key, value in entry.items() if "change" in key}
    return GateRule(**{**entry, **sizes})


def _newest_names(entries: list[dict[str, str]], kind: str, file: Path) -> dict[str, str]:
    """Follows each name through all its renames."""
    steps: dict[str, str] = {}
    for entry in entries:
        if kind in entry and steps.setdefault(entry[kind], entry["to"]) != entry["to"]:
            raise LogscanError(f"{file}: renamed: {entry[kind]!r} is given two new names. Remove one.")
    newest = {}
    for old, new in steps.items():
        for _ in steps:
            new = steps.get(new, new)
        if new in steps:
            raise LogscanError(f"{file}: renamed: {old!r} leads to a circle of renames. Keep only the last.")
        newest[old] = new
    return newest


def _read(file: Path) -> dict[str, Any]:
    try:
        text, _ = webencodings.decode(file.read_bytes(), "utf-8", errors="strict")
        parsed = tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except OSError as error:
        raise LogscanError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise LogscanError(f"{file}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    except ValueError as error:
        hint = " Put a regex in 'single quotes'." if "\\" in str(error) else ""
        raise LogscanError(f"{file} is not valid TOML: {error}.{hint}") from None
    # TOML's dates become text, as the schema and the flags have them.
    data: dict[str, Any] = json.loads(json.dumps(parsed, default=_date_as_text))
    return data


def _date_as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _validate(data: dict[str, Any], file: Path) -> None:
    from jsonschema import Draft202012Validator

    errors = list(Draft202012Validator(json.loads(SCHEMA.read_bytes())).iter_errors(data))
    if errors:
        # A misspelt key also makes a required one missing; the misspelling is the cause.
        error = min(errors, key=lambda e: e.validator != "additionalProperties")
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error.path).lstrip(".")
        raise LogscanError(f"{file}: {key or 'top level'}: {_explain(error)}")


def _explain(error: "ValidationError") -> str:
    schema: Any = error.schema
    given: Any = error.instance
    if error.validator == "additionalProperties":
        allowed = list(schema["properties"])
        unknown = next(key for key in given if key not in allowed)
        guess = "".join(f" Did you mean {k!r}?" for k in get_close_matches(unknown.lower(), allowed, n=1))
        return f"unknown key {unknown!r}.{guess} Allowed: {', '.join(allowed)}."
    if error.validator == "enum":
        return f"{given!r} is not allowed. Allowed: {', '.join(schema['enum'])}."
    if error.validator == "oneOf":
        return (
            "give exactly one of " + " and ".join(choice["required"][0] for choice in schema["oneOf"]) + "."
        )
    return f"{error.message}. {schema.get('description', '')}".strip()
