"""Flags that take one value but were given several. The parser alone would silently keep the last."""

from collections import Counter
from collections.abc import Mapping
from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from ..core.errors import LogscanError
from .comments import with_comment_value
from .output import tell

# Dropping a value of these would lose or misread results. The others are often overridden on purpose.
_REFUSED = ("--metric", "--model", "--unit", "--direction", "--date-order", "--decimal")


class CheckedCommand(TyperCommand):
    usage_codes: Mapping[str, int]  # see `command`

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        codes = [code for flag, code in self.usage_codes.items() if flag in args]
        try:
            return self._parse_checked(ctx, args)
        except Exception as error:
            if codes and getattr(error, "exit_code", None):
                error.exit_code = codes[0]  # type: ignore[attr-defined]
            raise

    def _parse_checked(self, ctx: Any, args: list[str]) -> list[str]:
        args = with_comment_value(args) if any(p.name == "comment" for p in self.params) else args
        counts = Counter(word.partition("=")[0] for word in args if word.startswith("-"))
        single = (p for p in self.params if isinstance(p, TyperOption) and not (p.multiple or p.is_flag))
        for option in single if not ctx.resilient_parsing else ():
            if sum(counts[name] for name in option.opts) > 1:
                self._check(option, ctx, args)
        return super().parse_args(ctx, args)

    def _check(self, option: TyperOption, ctx: Any, args: list[str]) -> None:
        parser, repeatable = self.make_parser(ctx), copy(option)
        repeatable.multiple = True
        repeatable.add_to_parser(parser, ctx)
        values = parser.parse_args(list(args))[0].get(option.name or "", [])
        if len(set(values)) > 1:
            flag = max(option.opts, key=len)
            problem = f"{flag} takes one value, but was given {' and '.join(map(repr, values))}."
            if flag in _REFUSED:
                raise LogscanError(f"{problem} Keep one.")
            tell(f"warning: {problem} The last is used.")
