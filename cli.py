"""The `logscan` command's entry point. It imports little, so that even an early Ctrl-C ends it quietly."""

import gc
import os
import signal
import sys
from contextlib import suppress

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    # Most objects are modules and rows that live until exit, so collect garbage less often than usual.
    gc.set_threshold(2_000_000)
    try:
        from .action import command as action
        from .commands.app import run
        from .commands.declaration import commands_in

        run(commands_in(action))
    except SystemExit as stop:
        if interrupted or stop.code == _INTERRUPTED:
            _exit_now(stop.code if isinstance(stop.code, int) else _INTERRUPTED)
        raise
    except BaseException:
        # Ctrl-C while an extension module loads arrives as that module's own error.
        if interrupted:
            _exit_now(_INTERRUPTED)
        raise
    finally:
        gc.freeze()  # spares the search for cycles at exit


def _exit_now(code: int) -> None:
    """The command has cleaned up. A usual exit would also wait for a thread that is parsing a large log."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
