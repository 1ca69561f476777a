"""Bisects a synthetic repository of eight commits, of which the sixth triples the layers of `stack`.

python planted_commit.py [OPTION...]    # options of `logscan bisect`
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMITS, CULPRIT = 8, 5


def make_repository(folder):
    """Returns its commits, oldest first."""

    def git(*words):
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
        return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True)

    git("init", "-q")
    shutil.copy(Path(__file__).with_name("logscan.toml"), folder)
    source = Path(__file__).with_name("small_models.py").read_text()
    for n in range(COMMITS):
        layers = 60 if n >= CULPRIT else 20
        Path(folder, "small_models.py").write_text(source.replace('"LAYERS", 20', f'"LAYERS", {layers}'))
        git("add", ".")
        git("commit", "-q", "--allow-empty", "-m", f"Change {n}")
    return git("rev-list", "--reverse", "HEAD").split()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as store:
        commits = make_repository(folder)
        result = Path(store, "bisection.json")
        command = [
            "logscan",
            "bisect",
            "stack",
            "--good",
            commits[0],
            "--store",
            f"{store}/store",
            "-o",
            result,
        ]
        subprocess.run([*command, *sys.argv[1:]], cwd=folder, check=True)
        found = [step["commit2"] for step in json.loads(result.read_bytes())["result"]]
    print("planted", commits[CULPRIT], "found", *found)
    sys.exit(found != [commits[CULPRIT]])
