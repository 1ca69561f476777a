"""Runs a command, and gives its time and peak memory."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a bare Python starts each command.
TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), seconds, cpu_seconds, megabytes)
"""


class Logscan(NamedTuple):
    """A command, which can run from the command line or as a function in Python."""

    name: str
    arguments: tuple
    flags: dict

    def words(self, in_python):
        if in_python:
            function = {"import": "import_files"}.get(self.name, self.name.split()[-1])
            call = f"logscan.{function}(*{list(map(str, self.arguments))}, **{self.flags})"
            return [sys.executable, "-c", f"import logscan; {call}"]
        flags = (f"--{name.replace('_', '-')}" + f"={v}" * (v is not True) for name, v in self.flags.items())
        return [Path(sys.executable).with_name("logscan"), *self.name.split(), *self.arguments, *flags]


def logscan(name, *arguments, **flags):
    return Logscan(name, arguments, {k: str(v) if isinstance(v, Path) else v for k, v in flags.items()})


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of its largest process


def timed(command, in_python=False):
    words = list(map(str, command.words(in_python) if isinstance(command, Logscan) else command))
    done = subprocess.run([sys.executable, "-S", "-c", TIMER, *words], capture_output=True, text=True)
    status, *figures = done.stdout.split() or [2]
    if int(status) not in (0, 1) or "Traceback" in done.stderr:  # 1 is a finding, or no match
        sys.exit(f"{shlex.join(words)} failed:\n{done.stderr[-2000:]}")
    return Timing(*map(float, figures))
