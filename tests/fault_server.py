"""Runs logscan commands with a fault at their Nth change to the store.

Starting Python costs more than a trial does, so one process imports everything and forks each trial.
It never uses Polars, which lets a trial fork workers of its own. The faults:

kill        kill -9 of the command
crash       kill -9 of whichever process makes the change, a worker included
interrupt   Ctrl-C
full        this change and every later one fails, as on a full disk; files can still be deleted
denied      the same on a read-only disk, where they cannot
once        this change alone fails
torn        each later file can reach only a few hundred bytes
"""

import errno
import gc
import importlib
import json
import mmap
import os
import pkgutil
import resource
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager
from typing import NamedTuple

_ERRORS = {"full": errno.ENOSPC, "denied": errno.EROFS, "once": errno.EIO}


class Trial(NamedTuple):
    code: int
    output: str
    changes: int  # how many it made or tried
    workers: bool  # whether a forked worker made any


@contextmanager
def fault_server():
    """Gives a function that runs one trial, in this process's folder and environment."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-B", __file__], stdin=pipe, stdout=pipe, text=True) as server:

        def run(store, *args, fault="none", at=-1):
            env = {**os.environ, "LOGSCAN_STORE": str(store)}
            print(
                json.dumps([os.getcwd(), env, fault, at, list(map(str, args))]), file=server.stdin, flush=True
            )
            return Trial(*json.loads(server.stdout.readline()))

        yield run


def _inject(fault, at, shared):
    command, store = os.getpid(), os.environ["LOGSCAN_STORE"]

    def change(*, frees_space=False):
        n = shared[0]
        shared[0] = n + 1
        shared[1] |= os.getpid() != command
        if n == at and fault in ("kill", "crash", "interrupt"):
            victim = os.getpid() if fault == "crash" else command
            os.kill(victim, signal.SIGINT if fault == "interrupt" else signal.SIGKILL)
        if n == at and fault == "torn":
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        lasting = fault == "denied" or (fault == "full" and not frees_space)
        if (n == at and fault == "once") or (n >= at and lasting):
            raise OSError(_ERRORS[fault], os.strerror(_ERRORS[fault]))

    def watch(event, args):
        opens = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        creates = opens or (event == "os.mkdir" and not os.path.isdir(args[0]))
        if (creates or event in ("os.rename", "os.remove")) and str(args[0]).startswith(store):
            change(frees_space=event == "os.remove")

    sys.addaudithook(watch)
    # A kill loses nothing that the system has accepted, so there is no need to wait for the disk.
    # A read-only store must not fail the flushes of files elsewhere.
    os.fsync = lambda descriptor: fault == "denied" or change()


def _run_trial(folder, env, fault, at, args, output, shared):
    from logscan.cli import main

    code = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.argv = ["logscan", *args]
        _inject(fault, at, shared)
        main()
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def _serve():
    import filelock  # noqa: F401
    import jsonschema  # noqa: F401
    import regex  # noqa: F401
    import typer

    for package in ("commands", "store.ingest", "store", "scrapers"):
        for module in pkgutil.iter_modules(importlib.import_module(f"logscan.{package}").__path__):
            importlib.import_module(f"logscan.{package}.{module.name}")
    for module in (
        "store.listing",
        "reports.inventory",
        "reports.upkeep",
        "reports.terminal",
    ):
        importlib.import_module(f"logscan.{module}")
    importlib.import_module("logscan.parsers.logs").prepare(())
    # Typer imports more as it reads its first arguments.
    app = importlib.import_module("logscan.commands.app")
    command = typer.main.get_command(app.build_app(app.find_commands()))
    command.commands["import"].make_context("import", ["-"])
    typer.main.get_command = lambda app: command
    gc.freeze()  # or each trial would copy the pages that hold these objects
    for line in sys.stdin:
        shared = memoryview(mmap.mmap(-1, 16)).cast("q")
        reader, writer = os.pipe()
        if not (trial := os.fork()):
            _run_trial(*json.loads(line), writer, shared)
        os.close(writer)
        # The workers share this pipe, so it ends only when they all have.
        with open(reader, errors="replace") as output:
            text = output.read()
        code = os.waitstatus_to_exitcode(os.waitpid(trial, 0)[1])
        print(json.dumps([code, text, shared[0], bool(shared[1])]), flush=True)


if __name__ == "__main__":
    _serve()
