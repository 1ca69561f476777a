"""Finds JSON documents, alone or among other text, and files the results that they hold."""

import json
import re
from collections import defaultdict, deque
from operator import attrgetter

from ...records import JobResults
from ..envelope import Line
from ..rules import NUMBER, PATIENCE, Format, rule
from ..scan import Scan
from .torchbench_json import read_document

MAX_DOCUMENT_BYTES = 16 << 20

_OPENING = r'(?:\[ *+)?\{(?: *+".*)?|\['
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_KEY = re.compile(rf"({_STRING.pattern})\s*+(:?)")
# A line of JSON, once NULs stand for its strings.
_SKELETON = re.compile(
    rf"(?:[\s\0{{}}\[\]:,]++|(?:(?i:{NUMBER})|true|false|null|NaN|-?Infinity)(?= *[,}}\]]|$))++"
)
_RESULT_KEY = re.compile(r'"(?:environ|commit1_digest|test)"\s*:')
# Most JSON in logs is about something else, and its first key shows that.
_OTHER_KEY = re.compile(
    r'"(?!(?:name|environ|metrics|test|device|batch_size|status|results?|target_repo|start|end|commit1\w*)")\w+"'
)
_identity = attrgetter("model", "metric", "value", "status", "device", "mode", "backend", "extra_args")


class JsonResults(Format):
    def __init__(self, scan: Scan) -> None:
        super().__init__(scan)
        self._lines: list[tuple[Line, str]] = []
        self._depth = self._size = 0
        self._found: list[JobResults] = []

    @rule(
        rf"(?:[\w ]++: *+| *+(?:```(?:json)?+ *+)?)({_OPENING})",
        starts=["{", "[{", "[ {"],
        ends=[": {", "  {", "[", "}}", "}]"],
    )
    def opening(self, line: Line, text: str) -> None:
        self._close()
        if not self._take(line, text) and _RESULT_KEY.search(text):
            self._warn(line, "it is cut off or not valid")
        if self._lines:
            self.scan.follower = self._follow

    def _follow(self, line: Line) -> bool:
        last, last_text = self._lines[-1]
        text = line.text.strip()
        out_of_place = text.startswith(("{", "[")) and not last_text.endswith(("[", ",", ":"))
        starts_another = out_of_place and re.fullmatch(_OPENING, text)
        is_other = line.stamp and last_text == "{" and len(self._lines) <= 2 and _OTHER_KEY.match(text)
        if starts_another or is_other or line.number - last.number > PATIENCE:
            self._close()
            return False
        return not out_of_place and self._take(line, text)

    def _take(self, line: Line, text: str) -> bool:
        text = text.rstrip("`")
        skeleton = _STRING.sub("\0", text)
        if not _SKELETON.fullmatch(skeleton):
            return False
        self._lines.append((line, text))
        self._size += len(text) + 100  # a line's own cost, so that short lines are bounded too
        self._depth += sum(map(skeleton.count, "{[")) - sum(map(skeleton.count, "}]"))
        if self._depth <= 0 or self._size > MAX_DOCUMENT_BYTES:
            self._close()
        return True

    def _close(self) -> None:
        lines, size = self._lines, self._size
        self._lines, self._depth, self._size = [], 0, 0
        if self.scan.follower == self._follow:
            self.scan.follower = None
        text = "\n".join(text for _, text in lines).rstrip(",")
        if not _RESULT_KEY.search(text):
            return
        try:
            document = json.loads(text, parse_int=float, strict=False)
        except (ValueError, RecursionError):
            too_large = f"it is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"
            self._warn(lines[0][0], too_large if size > MAX_DOCUMENT_BYTES else "it is cut off or not valid")
            return
        places: defaultdict[str, deque[Line]] = defaultdict(deque)
        for line, text in lines:
            for key, colon in _KEY.findall(text):
                if colon:
                    places[json.loads(key, strict=False)].append(line)
        self._found += read_document(
            document, lambda key: places[key].popleft() if places[key] else lines[0][0]
        )

    def _warn(self, line: Line, reason: str) -> None:
        self.scan.warnings.append(f"line {line.number}: skipped the JSON that starts here, since {reason}")

    def finish(self) -> None:
        """Results of one commit are the job's own. Those of several commits, or a bisection's, are parts."""
        self._close()
        commits = {results.job.commit for results in self._found if results.job.commit and not results.part}
        parts: dict[str, JobResults] = {}
        for results in self._found:
            name = results.part or (results.job.commit if len(commits) > 1 else None)
            if not name:
                self._adopt(results)
                continue
            part = parts.setdefault(name, JobResults(results.job, [], name))
            # A commit that ends one pair of a bisection and starts the next was measured once.
            seen = set(map(_identity, part.measurements))
            part.measurements += (m for m in results.measurements if _identity(m) not in seen)
        self.scan.parts += parts.values()

    def _adopt(self, results: JobResults) -> None:
        self.scan.measurements += results.measurements
        self.scan.packages |= results.job.packages
        self.scan.facts |= {
            name: value for name in ("commit", "gpu") if (value := getattr(results.job, name))
        }
