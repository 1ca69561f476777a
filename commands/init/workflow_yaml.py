"""Reads and writes workflows in GitHub's dialect of YAML."""

import re
from typing import Any

import yaml

# GitHub follows YAML 1.2, and PyYAML follows 1.1, in which `on` is true and the ports `22:22` are a number.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0x[0-9a-fA-F]+|0o[0-7]+",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        return int(node.value, 0 if node.value.startswith(("0x", "0o")) else 10)


class _Dumper(yaml.SafeDumper):
    """Writes as people write workflows: scripts as blocks, lists indented, and no anchors."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


for _kind, _regex in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"(?:{_regex})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Dumper.add_representer(str, _Dumper.represent_text)


def load(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def comment(text: str) -> dict[str, str]:
    """A list item that `dump` writes as a comment."""
    return {"#": text}


def dump(data: object) -> str:
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=1000, allow_unicode=True)
    return re.sub(r"(?m)^( *)- '#': ", r"\1# ", text)
