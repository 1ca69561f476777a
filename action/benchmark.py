"""Runs the benchmark's command, as the runner would run a step of its own."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# How long GitHub's runner waits for more output once a step's shell has exited.
LATE_OUTPUT_S = 5.0
_TIME_TO_STOP_S = 10.0
_POLL_S = 0.1


def run_benchmark(command: Sequence[str], env: Mapping[str, str], log: Path) -> subprocess.Popen[bytes]:
    """Copies its output to `log` and to ours. Returns once it has exited, whatever it has left running."""
    process = subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    assert process.stdout
    # The runner cancels a step with SIGINT, then SIGTERM. Neither reaches another session.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with process.stdout as pipe:
            if not _copy_output(process, pipe.fileno(), log):
                # With no reader, a server left in the background would die of its next line.
                subprocess.Popen(["cat"], stdin=pipe, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        process.wait()
    except BaseException:
        stop_what_is_left(process)
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)
    return process


def _copy_output(process: subprocess.Popen[bytes], pipe: int, log: Path) -> bool:
    """Whether the output ended. It does not while a background process holds the pipe."""
    deadline = None
    with log.open("wb") as file:
        while deadline is None or time.monotonic() < deadline:
            if deadline is None and process.poll() is not None:
                deadline = time.monotonic() + LATE_OUTPUT_S
            if select.select([pipe], [], [], _POLL_S)[0]:
                if not (chunk := os.read(pipe, 1 << 20)):
                    return True
                file.write(chunk)
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
    return False


def stop_what_is_left(process: subprocess.Popen[bytes]) -> None:
    """Ends the processes that this run started, so that their ports and GPUs are free again."""
    # macOS gives PermissionError for a group whose processes have all exited.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _TIME_TO_STOP_S
        while time.monotonic() < deadline:
            time.sleep(_POLL_S)
            process.poll()
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
