"""Reads the labelled numbers in one line: `Latency: 12.3 ms`, `step=10 loss=0.5`, `bert | 80 tok/s`.

A number's name comes from its own line alone, and from the words there, never from a measured value.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from ..core.metrics import words_of
from ..core.units import direction_of, unit_in_name, unit_named

LONGEST_LINE = 2000
CELL = (
    r"[-+]?(?:\d{1,3}(?:,\d{3})++(?:\.\d++)?|\d++,\d++(?= [^\W\d]|$)|\d++(?:\.\d++)?+|\.\d++)"
    r"(?:[eE][-+]?\d++)?+|(?i:nan|-?inf)\b"
)
UNIT = r"(?:[kKMG] (?=\w+/))?(?:[^\W\d][^\W_]*+|%|(?=/s))(?:(?:/| / | per )[^\W\d]++)*+"
STATISTIC = (
    r"(?i:avg|average|mean|median|min|max|minimum|maximum|best|(?:\+/- )?std(?:d?ev|err)?"
    r"|p\d[\d.]*|\d[\d.]*(?:th|%))"
)
# A line that states a setting for the lines after it holds one of these.
LASTING_WORDS = (
    "model",
    "batch",
    "concurrency",
    "threads",
    "seq",
    "dtype",
    "precision",
    "backend",
    "dataset",
)
_SETTING = re.compile(
    r"(?:(?:num|n|number of|max|global|micro|train|eval) )?(?:batch ?size|bsz?|concurrency|threads?|workers"
    r"|gpus|nodes|streams|clients|users|beams|(?:seq|sequence|input|output|prompt|context) ?len(?:gth)?"
    r"|[io]sl|[tpd]p|(?:world|block|hidden|image|img|input|message) size|request rate|dtype|precision|backend"
    r"|device|providers?|engine|framework|mode|quantization|dataset|split|(?:input )?shape|resolution)"
)
# These are settings before a line's first result. After it they may be measured, as in (n=1043).
_LEADING_SETTING = re.compile(r"size|length|len|dim|batch|[a-z]")
_MODEL = re.compile(r"(?:model|benchmark|test|task|case|kernel|op|workload|network)(?: name| id)?|name")
_COUNTER = re.compile(
    r"(?!.*\b(?:per|total|max|num|of)\b)(?:.* )?"
    r"(?:step|iter|iteration|it|ep|epoch|run|trial|round|repeat|update|batch idx)(?: train| val| test)?"
    r"|steps|num updates"
)
_OF_ONE_RUN = re.compile(r"\b(?:rank|pid|id|seed|port|time|timestamp|date|eta|host|commit|version|status)$")
_PHASE = re.compile(r"(?i)\b(?:train|val|eval|test|warm)[a-z]*")

_DURATION = re.compile(
    r"(?i)(?<![\w.])(?:(\d{1,3})h ?)?(\d{1,4})m(?:in)? ?(\d+(?:\.\d+)?)s\b"
    r"|(?:(?<=time)|(?<=elapsed)|(?<=duration)|(?<=took))([ :=]+)(\d):(\d\d):(\d\d(?:\.\d+)?)"
)
# Links, dates and clocks; progress bars and rules; what loggers add; keys with no value.
_NOISE = re.compile(
    r"\b\w++://\S++|(?<![\w.])\d{2,4}[-/]\d\d[-/]\d{2,4}T?"
    r"|(?i:eta:? (?:\d++ days?, )?)?(?<![\w.])\d++(?::\d\d)++(?:[.,]\d++)?Z?(?: [AP]M)?"
    r"|\b\d++%\|[^|]*+\||\[[=>. #-]{3,}+\]|[━─█=*#~_-]{3,}+"
    r"|(?<![^\s|])[IW](?= \[)|\b\w++(?:=(?=,)|(?:=|: )(?i:n/a|none|null)\b)"
    r"|\b(?:INFO|DEBUG)\b|(?i:\brank[ :=_]*+\d++)|(?<![\w/])[\w/]++\.(?:py|cc|cpp):\d++"
)
_SCALED = re.compile(r"(?<![\w.-])(\d++\.\d++)([kKMG])(?![\w/-])")
_DROPPED = re.compile(
    r"""['"`]|\*\*|\b(?:tensor|np\.float\d\d|array)\(|\.{2,}+(?= ?\d)"""
    r"|(?<=[a-zA-Z]) = [\w ]{1,40} [*/] [^=:]{1,80}(?=:)"  # a formula between a label and its colon
    r"|(?<=[a-z]) (?:±|\+/?-) ?[\d.]++ ?[a-zµμ%]*+| ?(?:±|\+/?-) ?[\d.]++%?"
)
_SETTINGS_IN_LABEL = re.compile(r"@?\[(?=[^][]*=)([^][]*+)\](?= = )")  # Recall @[ area=all ] = 0.6
_WORD_PAIR = re.compile(
    r"(?<![\w.-])([A-Za-z][\w-]*+(?: (?i:name|shape|size))?)(=|: ++| = )(?!(?i:nan|inf)\b)"
    r"([A-Za-z/][\w./@+-]*+(?::\d)?+|\d++(?:x\d++)++|[(\[]\d++(?:, ?\d++)++[)\]])(?![:=])"
    r"(?=([,;|)}]|  | [-(|]|$)?)"
)
_NUMBER = re.compile(
    rf"(?<![\w.@/^+-])({CELL})(?:(?:/ *+| / | of )(\d{{1,18}}+)\b(?![./]))?(?![.-]\d)"
    rf"(?:( ?)({UNIT})(?![\w@-]))?+(?![\w@-])"
)
_NOUN = re.compile(r" [a-z]++(?= ?[,;|])")  # what a number counts, which is no subject of the next
_SEGMENTS = re.compile(r"[,;|│{}\t]|\s[-–>]+\s|[:=]\s|\s{2,}|[\[\]()]|\.\s|=>|->")
_UNIT_IN_LABEL = re.compile(r"(.*?)(?: ?[(\[](?:in )?([^()\[\]]++)[)\]]| in (\S++)|[ ,] ?(\S++))")
_FILLER = re.compile(r"(?i)^(?:(?:and|with|the|at|in)\b ?)+|(?: ?\b(?:is|was|of|in|at|about|for|with))+$")
_UNSTABLE = re.compile(r"(?i)[\da-f]{7}|\d{5}|(?<!\S)/|(?<!\S)[\d.]+(?!\S)")


@dataclass
class Statement:
    """What a line, a table's row or a JSON object says of all its numbers."""

    settings: dict[str, str] = field(default_factory=dict)  # with `model`, if it names one
    step: list[float] = field(default_factory=list)  # its counters, such as an epoch and a step
    totals: str = ""  # what the counters run up to
    numbers: list["Number"] = field(default_factory=list)

    def take_setting(self, name: str, value: str, *, is_leading: bool = False) -> bool:
        """Returns whether the name is a usual one for a setting or a benchmark, and keeps it if so."""
        words = words_of(name)
        if _MODEL.fullmatch(words) and not re.fullmatch(CELL, value):
            self.settings.setdefault("model", value.rpartition("/")[2] if value[:1] == "/" else value)
        elif _SETTING.fullmatch(words) or (is_leading and _LEADING_SETTING.fullmatch(words)):
            # cuda:3 is another card of the same kind.
            self.settings[label_name(words)] = value.partition(":")[0]
        else:
            return False
        return True


@dataclass
class Number:
    label: str
    cell: str  # as printed, since only the whole file can tell what a comma means
    unit: str | None = None
    subject: str = ""  # the words before its label, which say what was measured
    details: str = ""  # whatever else came before it, which may be a setting or a result

    @property
    def is_result(self) -> bool:
        return bool(self.unit or direction_of(self.label) or not self.cell.isdigit())


def label_name(words: str) -> str:
    return "batch_size" if words in ("batch", "bs", "bsz", "batchsize") else words.replace(" ", "_")


def is_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(words_of(name))) and not direction_of(name)


def is_of_one_run(name: str) -> bool:
    """Whether such a value changes from run to run of one benchmark, and so must not name it."""
    return bool(_OF_ONE_RUN.search(words_of(name)))


def without_noise(text: str) -> str:
    return _NOISE.sub("|", text)


def unscaled(text: str) -> str:
    """Spells 8.69k as 8.69e3."""
    return _SCALED.sub(lambda found: f"{found[1]}e{3 * ('KMG'.index(found[2].upper()) + 1)}", text)


@lru_cache(maxsize=4096)
def split_unit(label: str) -> tuple[str, str | None]:
    """ "Latency (ms)" gives Latency and ms. A unit that is part of the name, as in tokens/s, stays in it."""
    if parts := _UNIT_IN_LABEL.fullmatch(label):
        unit = re.sub("^per ", "ops/", parts[2] or parts[3] or parts[4])
        is_word = parts[4] and (
            parts[1].endswith(" per") or unit.lower() in ("min", "count", "ratio", "b", "x")
        )
        if parts[1] and not is_word and unit_named(unit):
            return label if parts[4] and ("/" in unit or unit == "%") else parts[1].strip(), unit
        if parts[2] and (before := split_unit(parts[1].strip())[1]):  # Examples/second (train)
            return label, before
    if (whole := unit_named(label)) and whole.direction and label.lower() != "min" and label.count(" ") < 3:
        return label, label
    named = unit_in_name(label if label.islower() and " " not in label else words_of(label).replace(" ", "_"))
    return label, named and named.name


def read_line(text: str) -> Statement:
    said = Statement()
    if len(text) > LONGEST_LINE or not re.search(r"(?i)\d|nan|inf|[:=]", text):
        return said
    text = _DROPPED.sub("", without_noise(unscaled(_DURATION.sub(_in_seconds, text))))
    text = re.sub(r"(?i)\b(top) (\d)|\b(\d+) (threads|gpus|workers|users|clients|nodes)\b", _reworded, text)
    text = re.sub(r"^ *\[ *(\d+), *(\d+)\]", r"epoch \1, step \2,", text)
    if bracketed := _SETTINGS_IN_LABEL.search(text):
        said.settings |= dict(re.findall(r"(\w++)= *+([^\s|,]++)", bracketed[1]))
        text = text.replace(bracketed[0], " ")
    text = _WORD_PAIR.sub(lambda pair: "|" if _take_word(said, *pair.groups()) else pair[0], text)
    start = position = 0
    subject = details = first_label = ""
    while found := _NUMBER.search(text, position):
        cell, total, space, unit = found.groups()
        position = found.end()
        if unit and not _is_unit(unit, bool(space), text[position:]):
            if not space:  # 3rd, 7b, 4x4
                continue
            unit, position = None, found.start(3)
        gap = text[start : found.start()]
        is_assigned = gap.rstrip().endswith((":", "="))
        before, label, stated_unit = _label_in(gap)
        if said.numbers and gap.rstrip().endswith("("):  # the same result in other terms
            before, label, stated_unit = [], "", None
        unit = ("ops" + unit if unit and unit[0] == "/" else unit) or stated_unit
        is_whole = cell.isdigit() and not unit
        is_batch = label.lower() == "batch" and (total or said.step or "loss" in text.lower())
        is_count = not unit and re.fullmatch(r"[\d,.]{1,15}(?:e\+?\d)?", cell)
        if is_count and (is_counter(label) or is_batch or (total and not direction_of(label))):
            said.step.append(float(cell.replace(",", "")))
            said.totals += f"/{total}" if total else ""
            before += _PHASE.findall(label) if is_counter(label) else [] if is_batch else [label]
        elif is_whole and said.take_setting(label, cell, is_leading=not said.numbers):
            pass
        elif is_whole and (tail := _setting_at_end(said, label, cell)):
            before.append(tail)
        elif (
            not is_assigned
            and (is_whole or unit in ("%", "B") or (cell.isdigit() and not space and str(unit).endswith("B")))
            and _is_in_label(label, text[position:], is_whole)
        ):
            if not re.match(r"[:)\]]| percentile", text[position:]) and is_whole:
                # It may be an amount that changes, as in "1043 requests took".
                details += f" {cell}"
                text = f"{text[: found.start()]}N{text[position:]}"
                position = found.start()
            continue
        elif label or (unit and unit != "%"):
            if total and int(total) and cell.isdigit() and len(cell) < 19 and not unit:
                cell = str(int(cell) / int(total))  # Accuracy: 9915/10000
            if re.fullmatch(STATISTIC, label) and (before or (said.numbers and _is_metric(said.numbers[-1]))):
                owner = before.pop() if before else base_label(said.numbers[-1].label)
                owner, owners_unit = split_unit(owner)
                shared = said.numbers[-1].unit if said.numbers and not owners_unit else owners_unit
                label, unit = f"{owner} {label}", unit or shared
            subject, details = _with_subject(before, subject, details)
            if not unit and " in " in subject:  # Timings in us: first: 7003, last: 6900
                unit = split_unit(subject)[1]
            # In "encode: 12 ms (80 MB/s)", the rate is that of encode.
            owner = first_label if not label else ""
            first_label = first_label if said.numbers else label
            number = Number(
                label or _label_for(unit or ""), cell, unit, f"{subject} {owner}".strip(), details
            )
            if not any((one.label, one.subject) == (number.label, number.subject) for one in said.numbers):
                said.numbers.append(number)
            if not (number.is_result or is_of_one_run(label)):
                details += f" {label}={cell}"
        subject, details = _with_subject(before, subject, details) if not said.numbers else (subject, details)
        start = position = noun.end() if (noun := _NOUN.match(text, position)) else position
    return said


def base_label(label: str) -> str:
    """Without the statistic at its end: one label stands for "Latency mean" and "Latency p99"."""
    return re.sub(rf" {STATISTIC}$", "", label)


def is_spread(label: str) -> bool:
    return bool(re.search(r"(?i) std\w*$", label))


def _is_metric(number: Number) -> bool:
    return bool(direction_of(number.label, number.unit)) or base_label(number.label) != number.label


def _take_word(said: Statement, name: str, sign: str, value: str, end: str | None) -> bool:
    # A colon may also follow a subject, as in "Test: top accuracy 0.7".
    if (sign[0] != ":" or end is not None) and said.take_setting(name, value, is_leading=sign == "="):
        return True
    if sign == "=" and not (is_of_one_run(name) or _UNSTABLE.search(value) or value[0] in "(["):
        said.settings[name] = value
    return sign == "="


def _setting_at_end(said: Statement, label: str, value: str) -> str | None:
    """In "resnet50 with batch size 8", keeps the setting and returns the words before it."""
    words = label.split()
    for cut in range(max(len(words) - 3, 1), len(words)):
        if said.take_setting(" ".join(words[cut:]), value, is_leading=not said.numbers):
            return _FILLER.sub("", " ".join(words[:cut])) or " "
    return None


def _is_unit(word: str, is_spaced: bool, rest: str) -> bool:
    # In "loss 0.3 tokens/s 812", the word is the next number's label.
    is_label = (is_spaced and re.match(r" ?[:=]", rest)) or (
        is_spaced and ("/" in word or word == "min") and re.match(r" [\d.,]++(?! ?[^\W\d]+/| ?\w?s\b)", rest)
    )
    return not is_label and bool(unit_named(word)) and word not in ("count", "ratio", "S")


def _is_in_label(label: str, rest: str, is_whole: bool) -> bool:
    """Whether a number with no colon before it belongs to the next one's label."""
    if rest.startswith(":") or (not (label or is_whole) and re.match(r" +\d", rest)):
        return True
    return not (direction_of(label) and not re.match(r" [A-Za-z ]+: ", rest)) and bool(re.match(r" \w", rest))


@lru_cache(maxsize=4096)
def _segments(gap: str) -> tuple[tuple[str, ...], str, str | None]:
    gap = gap.rstrip(" \t:=~").lstrip(" ,;|")
    if gap.endswith(("(", "[")):
        gap = gap[:-1].rstrip(" :=")
    # Brackets at the end belong to the label: "Latency (ms)", "Time (forward)".
    bracketed = re.search(r"(?<=\w) *+[(\[][^()\[\]]++[)\]]$", gap)
    *before, label = _SEGMENTS.split(gap[: bracketed.start()] if bracketed else gap)
    label = " ".join(re.sub(r"^\W++", "", label).rstrip(" -*#>./:").split()[-12:]) + (
        bracketed[0] if bracketed else ""
    )
    label, unit = split_unit(label)
    label = _FILLER.sub("", label)
    parts = (part.strip(" -*#>./:<?") for part in before)
    return tuple(filter(None, parts)), label if re.search(r"[^\W\d]|\d%", label) else "", unit


def _label_in(gap: str) -> tuple[list[str], str, str | None]:
    """The text since the last number, as: the parts before the label, the label, and the unit in it."""
    before, label, unit = _segments(gap)
    return list(before), label, unit


def _with_subject(parts: list[str], subject: str, details: str) -> tuple[str, str]:
    """Words that hold an id or a path may differ in the next run, so they only keep numbers apart."""
    words = " ".join(part for part in parts if re.search(r"[^\W\d]", part)).strip()
    if _UNSTABLE.search(words) or len(words) > 80:
        return subject, f"{details} {words}"
    return words or subject, details


def _label_for(unit: str) -> str:
    """For a number with nothing but a unit. It must stay the same when ms/step becomes s/step."""
    known = unit_named(unit)
    if not known or known.dimension.endswith("/s"):
        return unit
    per = re.split("/| per ", unit)[1:] if known.dimension in ("time", "memory") else []
    return "/".join([known.dimension, *per])


def _in_seconds(found: re.Match[str]) -> str:
    hours, minutes, seconds = found.groups()[4:] if found[4] else found.groups()[:3]
    return f"{found[4] or ''}{int(hours or 0) * 3600 + int(minutes) * 60 + float(seconds):.12g} s"


def _reworded(found: re.Match[str]) -> str:
    return f"{found[1]}-{found[2]}" if found[1] else f"|{found[4]}={found[3]}|"
