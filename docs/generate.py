"""Writes the command reference and the JSON Schemas of the commands' output, from the code.

Run it after changing a flag or a result's type. A test fails while the files are out of date.
"""

import inspect
import json
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from textwrap import dedent

import polars as pl
import typer.main

import logscan
from logscan import results
from logscan.analysis.changepoints.changes import Change
from logscan.commands.app import build_app, find_commands
from logscan.core.flat_keys import flat_schema, with_maps
from logscan.core.labels import Labels
from logscan.core.records import Work
from logscan.core.results import Results, shown_types
from logscan.store.health import StoreInfo, Verification
from logscan.store.ingest.preview import PARSED
from logscan.store.listing import LISTED_JOBS, SERIES
from logscan.store.pruning import Removal

ROOT = Path(__file__).parent.parent
SCALARS = {str: "string", int: "integer", bool: "boolean", types.NoneType: "null"}


def returned_by(command):
    return typing.get_type_hints(getattr(logscan, command), localns=vars(results))["return"]


def outputs():
    """The type of each command's JSON. A Polars schema stands for a list of its rows."""
    typed = ("fetch", "show", "stats", "flaky", "threshold", "check", "compare", "bisect", "demo", "init")
    rerun, plan, suite, _ = typing.get_args(returned_by("reproduce"))
    return {
        **{command: returned_by(command) for command in (*typed, "watch", "discover", "backfill")},
        "import": returned_by("import_files"),
        "parse": with_maps(PARSED.to_frame()).schema,
        "list": with_maps(flat_schema(SERIES).to_frame()).schema,
        "list-jobs": with_maps(LISTED_JOBS.to_frame()).schema,
        "changes": list[Change],
        "reproduce": rerun,
        "reproduce-plan": plan,
        "reproduce-suite": suite,
        "environments-list": returned_by("environments"),
        "store-info": StoreInfo,
        "store-verify": Verification,
        "store-prune": Removal,
    }


def record(properties):
    # Keys may be added in a later release, so others are allowed.
    return {"type": "object", "properties": properties, "required": list(properties)}


def either(choices):
    if all(choice.keys() <= {"type", "format"} and "type" in choice for choice in choices):
        names = [c["type"] if isinstance(c["type"], list) else [c["type"]] for c in choices]
        merged = {key: value for choice in choices for key, value in choice.items()}
        return merged | {"type": list(dict.fromkeys(name for each in names for name in each))}
    return {"anyOf": choices}


def python_type(dtype):
    if isinstance(dtype, pl.List):
        return list[dtype.inner.to_python()] | None
    if isinstance(dtype, pl.Map):
        return dict[str, dtype.value.to_python()]
    return dtype.to_python() | None


def schema_of(hint, named):
    """`named` collects the classes, which are referred to and not repeated."""
    hint = (
        {Labels: dict[str, str], Work: dict[str, float]}.get(hint, hint) if isinstance(hint, type) else hint
    )
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, pl.Schema):
        columns = {name: schema_of(python_type(dtype), named) for name, dtype in hint.items()}
        return {"type": "array", "items": record(columns)}
    if hint in (typing.Any, object):
        return {}
    if hint in SCALARS:
        return {"type": SCALARS[hint]}
    if hint is float:
        return {"type": ["number", "null"]}  # JSON has no infinity
    if hint in (datetime, Path):
        return {"type": "string"} | ({"format": "date-time"} if hint is datetime else {})
    if origin is typing.Literal:
        return {"enum": list(args)}
    if origin in (typing.Union, types.UnionType):
        return either([schema_of(arg, named) for arg in args])
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": schema_of(args[1], named)}
    if origin is tuple and args[-1] is not Ellipsis:
        return {"type": "array", "prefixItems": [schema_of(arg, named) for arg in args]}
    if origin in (list, tuple, Sequence, Results):
        return {"type": "array", "items": schema_of(args[0], named)}
    if hint.__name__ not in named:
        named[hint.__name__] = record(
            {name: schema_of(kind, named) for name, kind in shown_types(hint).items()}
        )
    return {"$ref": f"#/$defs/{hint.__name__}"}


def as_json(value, indent=""):
    """JSON with every part that fits on one line."""
    flat = json.dumps(value)
    if len(indent + flat) <= 110 or not isinstance(value, dict):
        return flat
    inner = indent + "  "
    items = (f"{inner}{json.dumps(key)}: {as_json(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"


def schema_file(name, hint):
    named = {}
    body = schema_of(hint, named)
    if "$ref" in body:
        body = named.pop(body["$ref"].rpartition("/")[2])
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"logscan {name}"}
    return as_json(header | body | ({"$defs": named} if named else {})) + "\n"


def commands(group=None, path="logscan"):
    """Each command's words, and the command."""
    for name, command in (group or typer.main.get_command(build_app(find_commands()))).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        elif not command.hidden:
            yield f"{path} {name}", command


def parameter_row(parameter):
    value = "" if getattr(parameter, "is_flag", False) else parameter.metavar or parameter.name.upper()
    flags = [*parameter.opts, *parameter.secondary_opts] if parameter.opts[0].startswith("-") else []
    name = " ".join(filter(None, [", ".join(flags), value]))
    name += "..." * ((parameter.multiple or parameter.nargs == -1) and not name.endswith("..."))
    default = f" Default: {parameter.default}." if parameter.default else ""
    cells = f"`{name}`", f"{parameter.help}{default}{' Required.' * parameter.required}"
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def reference():
    """Not Typer's own rendering, which changes between its releases."""
    sections, shared, described = [], {}, {}
    for words, command in commands():
        about, _, examples = inspect.cleandoc(command.help).partition("\b\nExample:\n")
        name, rows, common, borrowed = words.removeprefix("logscan "), [], [], {}
        for parameter in command.params:
            row = parameter_row(parameter)
            if parameter.name in SHARED and shared.setdefault(parameter.name, row) == row:
                common.append(f"`{parameter.opts[0]}`")
            elif parameter.opts[0].startswith("-") and described.setdefault(row, name) != name:
                borrowed.setdefault(described[row], []).append(f"`{parameter.opts[0]}`")
            else:
                rows.append(row)
        also = [f"Also {', '.join(common)}."] * bool(common) + [
            f"As for [{other}](#{other.replace(' ', '-')}): {', '.join(flags)}."
            for other, flags in borrowed.items()
        ]
        parts = [f"## {name}", about.strip(), f"```sh\n{dedent(examples)}\n```"]
        parts += ["\n".join([TABLE, *rows])] * bool(rows) + [" ".join(also)] * bool(also)
        sections.append("\n\n".join(parts))
    return "\n\n".join([INTRODUCTION, "\n".join([TABLE, *shared.values()]), *sections]) + "\n"


SHARED = ("store", "config", "format", "where")
TABLE = "| Argument | Meaning |\n|---|---|"
INTRODUCTION = """# Commands

`python docs/generate.py` writes this page from the commands' own help.

Results go to stdout; progress and warnings go to stderr. `--format json` follows the schemas in
[`schemas/output/`](../schemas/output), to which a later release may add keys. Job ids are strings,
times are UTC, and rates are fractions. `logscan --install-completion` sets up completion, which
offers stored model names.

| Exit code | Means |
|---|---|
| 0 | Done |
| 1 | A finding: from `check`, from `store verify`, or under `--exit-code` |
| 2 | Bad usage or input |
| 3 | Incomplete, and a retry may get more. What was got is kept |

`reproduce --exit-code` follows `git bisect run` instead: see [Reproduce](confirm.md#reproduce).

| Variable | Sets |
|---|---|
| `LOGSCAN_STORE` | The store's folder |
| `NO_COLOR`, `COLUMNS` | Plain output, and its width |
| Tokens, service URLs, time-outs | See [Fetching](fetching.md) |

Most commands share these options:"""


def generated():
    """Each file's path, and what it should hold."""
    files = {
        ROOT / "schemas/output" / f"{name}.json": schema_file(name, hint) for name, hint in outputs().items()
    }
    return files | {ROOT / "docs/commands.md": reference()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
