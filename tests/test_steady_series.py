"""For every built-in format: a series depends on no value, no neighbour and no order of import."""

import json
import math
import random
import re

import pytest
import test_prefixes
import test_serving_formats
from parsed import measurements

import logscan
from logscan.core.labels import POSITION
from logscan.core.units import dimension_of

# The first cover every format. Some of them join a run's text and JSON, which the second have apart.
_JOINED = ("SGLANG_OFFLINE", "SGLANG_ONE_BATCH", "LATENCY", "THROUGHPUT", "vllm_serve", "sglang")
OUTPUTS = {name: text for name, text in test_prefixes.OUTPUTS.items() if name not in _JOINED}
OUTPUTS |= {name: text for name, text in test_serving_formats.OUTPUTS.items() if text not in OUTPUTS.values()}
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.(\d+))?(?![\d.])")


def identity(row):
    return row.model, row.labels, row.metric, dimension_of(row.unit)


def identities(text):
    return set(map(identity, measurements(text)))


def slower(text, factor):
    """Scales each number that is a result, in any unit, where that leaves its column as wide."""
    lines = text.split("\n")
    for number, rows in _by_line(measurements(text)).items():

        def scaled(found, rows=rows):
            for row in rows:
                ratio = float(found[0]) / row.value if row.value else 0
                is_in_name = found[0] in re.findall(r"[\d.]+", f"{row.model} {row.labels}")
                if not is_in_name and any(math.isclose(ratio, 1000.0**power) for power in range(-3, 4)):
                    value = float(found[0]) * (1 / factor if row.direction == "higher" else factor)
                    new = f"{value:.{len(found[1] or '')}f}"
                    return new if len(new) == len(found[0]) and float(new) else found[0]
            return found[0]

        lines[number - 1] = _NUMBER.sub(scaled, lines[number - 1])
    return "\n".join(lines)


def _by_line(rows):
    found = {}
    for row in rows:
        found.setdefault(row.line, []).append(row)
    return found


def without_a_benchmark(text, chance):
    """JSON loses an item of its longest list of objects, and text the lines of one benchmark's results."""
    try:
        document = json.loads(text)
    except ValueError:
        rows = measurements(text)
        gone = chance.choice(rows)
        lines = {row.line for row in rows if (row.model, row.params) == (gone.model, gone.params)}
        return "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in lines)
    parts = [document, *document.values()] if isinstance(document, dict) else [document]
    if lists := [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]:
        items = max(lists, key=len)
        items.pop(chance.randrange(len(items)))
    return json.dumps(document, indent=1) + "\n"


WITH_RESULTS = [
    name for name in OUTPUTS if not name.endswith(("conf.json", "machine.json", "benchmarks.json"))
]


@pytest.mark.parametrize("name", WITH_RESULTS)
def test_other_values_give_the_same_series(name):
    text, chance = OUTPUTS[name], random.Random(name)
    for factor in (chance.uniform(1.1, 2), chance.uniform(2, 9), chance.uniform(0.2, 0.9)):
        assert identities(slower(text, factor)) == identities(text), factor


def test_scaling_reaches_most_outputs():
    assert sum(slower(OUTPUTS[name], 1.5) != OUTPUTS[name] for name in WITH_RESULTS) > 0.8 * len(WITH_RESULTS)


@pytest.mark.parametrize("name", WITH_RESULTS)
def test_a_missing_neighbour_renames_no_series(name):
    text, chance = OUTPUTS[name], random.Random(name)
    whole = identities(text)
    # Only a namesake's number may move up, when an earlier one is missing.
    unnumbered = {(model, labels.without([POSITION]), *rest) for model, labels, *rest in whole}
    for _ in range(3):
        left = [row for row in measurements(without_a_benchmark(text, chance)) if row.value is not None]
        assert set(map(identity, left)) <= whole | unnumbered


def test_the_order_of_import_changes_no_series(tmp_path):
    paths = []
    for number, name in enumerate(WITH_RESULTS):
        paths.append(tmp_path / f"output-{number}.txt")
        paths[-1].write_text(OUTPUTS[name], encoding="utf-8")
    found = []
    for seed in range(3):
        store = tmp_path / f"store-{seed}"
        random.Random(seed).shuffle(paths)
        for some in (paths[::2], paths[1::2]):
            logscan.import_files(some, store=store)
        keys = (one.series for one in logscan.stats("*", store=store))
        found.append({(key.name, key.source, key.labels, dimension_of(key.unit)) for key in keys})
    assert len(found[0]) > len(WITH_RESULTS)
    assert found[0] == found[1] == found[2]
