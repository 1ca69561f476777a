"""Inductor's `Counter({...})`: how often each compiler pass fired."""

import re

from ..envelope import Line
from ..format import Format, opening

# Programs print other Counters too. One of these keys marks Inductor's.
_INDUCTOR_KEY = re.compile(
    r"'(?:pattern_matcher_|fxgraph_cache_|extern_calls|scmerge_|benchmarking\.|async_compile_|select_algorithm_"
    r"|batch_(?:aten_|linear|layernorm)|group_linear|\w+_pass')"
)


class Counters(Format):
    name, version = "inductor-counters", 1
    is_pasted = True

    @opening(r"(.*?)Counter\(\{((?:'[^']++': \d++(?:, )?)++)\}\)", ends=["0})"])
    def counter(self, line: Line, before: str, items: str) -> None:
        is_code = re.search(r"Counter|[Aa]ssert|[=!]= *$|^[+#] ", before)
        if _INDUCTOR_KEY.search(items) and not is_code:
            for key, count in re.findall(r"'([^']+)': (\d+)", items):
                self.scan.add(line, None, f"counter.{key}", float(count), {})
