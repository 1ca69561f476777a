"""Puts a benchmark's name and params into a user's command. They come from a log, so no shell reads them."""

import re
from collections.abc import Mapping

from ..core.errors import LogscanError

_PLACEHOLDER = r"(?<!\$)\{(model|params\.[^{}\s]+)\}"
# What decides whether the shell is inside quotes, and the placeholders among it.
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER}|\\.|\$\(|[\"'()]", re.DOTALL)


def expand(command: str | list[str], model: str, params: Mapping[str, str]) -> list[str]:
    """The words to run. For the shell, each placeholder becomes a variable that is set from an argument."""
    values: list[str] = []

    def value_of(name: str) -> str:
        value = model if name == "model" else params.get(name.removeprefix("params."), "")
        if (value.startswith("-") and not re.fullmatch(r"-[\d.]+", value)) or "\0" in value:
            raise LogscanError(f"{{{name}}} would be {value!r}, which a command could take for an option.")
        return value

    if not isinstance(command, str):
        return [re.sub(_PLACEHOLDER, lambda found: value_of(found[1]), word) for word in command]
    inside = ["("]  # the open quotes and parentheses

    def replace(found: re.Match[str]) -> str:
        token, quote = found[0], inside[-1]
        if found[1]:
            values.append(value_of(found[1]))
            variable = f"${{logscan_{len(values)}}}"
            return {'"': variable, "'": f"'\"{variable}\"'"}.get(quote, f'"{variable}"')
        if (
            token == quote != "("
            or (quote, token) == ("'", "\\'")
            or (token == ")" and quote == "(" and inside[1:])
        ):
            inside.pop()
        elif (quote == "(" and token in ("'", '"', "(", "$(")) or (quote, token) == ('"', "$("):
            inside.append(token[-1])
        return token

    script = _SHELL_TOKEN.sub(replace, command)
    if not values:
        return ["sh", "-c", command]
    assignments = "".join(f"logscan_{n}=${{{n}}}; " for n in range(1, len(values) + 1))
    return ["sh", "-c", f"{assignments}set --; {script}", "sh", *values]
