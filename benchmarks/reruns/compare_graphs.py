"""Compares a built-in model's traced graphs with those of PyTorch's harness, on the CPU.

    python compare_graphs.py CHECKOUT MODEL [OPTION...]    # options of `logscan reproduce`

For each forward and backward graph, it counts the operations by name, type and shape, and the outputs.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

OPERATION = re.compile(r'^\s*\w+(?:: "(\w+\[[^\]]*\])[^"]*")? = torch\.ops\.([\w.]+)\(', re.MULTILINE)
RETURN = re.compile(r"^\s*return [(\[](.*)[)\]]", re.MULTILINE)


def graphs(options):
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "graphs.log")
        subprocess.run(
            [
                *("logscan", "reproduce", *options, "--store", scratch, "--device", "cpu"),
                *("--backend", "aot_eager", "--rounds", "1", "--replicates", "1"),
                *("--env", "TORCH_LOGS=aot_graphs", "--env", f"TORCH_LOGS_OUT={log}"),
            ],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        # Each line starts with the logger's prefix.
        text = re.sub(r"(?m)^.*\[__aot_graphs\]", "", log.read_text())
    found = Counter()
    for kind, graph in re.findall(r"(?s)===== (Forward|Backward) graph(.*?\n\s*return [^\n]*)", text):
        found.update(f"{kind}: {name} {shape}" for shape, name in OPERATION.findall(graph))
        found[f"{kind}: outputs"] += len(RETURN.findall(graph)[-1].strip(", ").split(","))
        found[f"{kind}: graphs"] += 1
    return found


if __name__ == "__main__":
    checkout, *options = sys.argv[1:]
    ours, theirs = graphs(options), graphs([*options, "--harness", checkout])
    differing = sorted(name for name in ours | theirs if ours[name] != theirs[name])
    print(f"{sum(ours.values())} counted here, {sum(theirs.values())} in the harness")
    for name in differing:
        print(f"{ours[name]:6} {theirs[name]:6}  {name}")
    sys.exit(bool(differing) or not ours)
