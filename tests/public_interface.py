"""Lists the public interface of the installed logscan, a line for each fact that programs can rely on.

At a release, save its output in tests/releases/.
"""

import inspect
import json
from pathlib import Path

import typer.main

import logscan
from logscan.commands.app import app
from logscan.scrapers.services import SERVICES


def command_line(command, path="logscan"):
    yield f"command {path}"
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for n, argument in enumerate(arguments):
        yield f"command {path} ARGUMENT{n + 1}" + "..." * (argument.nargs == -1)
    for option in (p for p in command.params if p not in arguments):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"command {path} {flag}" + " VALUE" * (not option.is_flag)
    for parameter in (p for p in command.params if p.required):
        name = f"ARGUMENT{arguments.index(parameter) + 1}" if parameter in arguments else parameter.opts[0]
        yield f"required {path} {name}"
    for name, child in getattr(command, "commands", {}).items():
        yield from command_line(child, f"{path} {name}")


def python():
    for name in (*logscan.__all__, "list"):
        yield f"python {name}"
        if not inspect.isfunction(function := getattr(logscan, name)):
            continue
        for n, parameter in enumerate(inspect.signature(function).parameters.values()):
            if parameter.kind is parameter.VAR_POSITIONAL:
                yield f"python {name}(*)"
            elif parameter.kind is not parameter.VAR_KEYWORD:
                yield f"python {name}({parameter.name}=)"
                if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                    yield f"python {name}({parameter.name} at {n})"
                if parameter.default is parameter.empty:
                    yield f"required {name}({parameter.name}=)"


def keys(schema, root, path, seen=()):
    if (reference := schema.get("$ref")) and reference not in seen:
        yield from keys(root["$defs"][reference.rpartition("/")[2]], root, path, (*seen, reference))
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from keys(child, root, f"{path}.{name}", seen)
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    for kind, mark in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(kind), dict):
            yield from keys(schema[kind], root, path + mark, seen)
    for child in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from keys(child, root, path, seen)


def public_interface():
    facts = {*command_line(typer.main.get_command(app)), *python()}
    # The services check a query's `service` themselves, so the schema does not list them.
    names = (name for service in SERVICES.values() for name in (service.name, *service.aliases))
    facts.update(f"json config.queries.*.service = {name}" for name in names)
    folder = Path(logscan.__file__).parent / "schemas"
    for file in (folder / "config.json", *folder.glob("output/*.json")):
        schema = json.loads(file.read_text())
        facts.update(keys(schema, schema, f"json {file.stem}"))
    return sorted(facts)


if __name__ == "__main__":
    print(*public_interface(), sep="\n")
