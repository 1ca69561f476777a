"""Runs logscan with a fault at its Nth change to the store: faulty_logscan.py FAULT N ARGUMENTS...

kill is kill -9. full and denied fail that change and every later one, as a full or read-only disk
does; once fails that one alone. torn lets each later file reach only a few hundred bytes.
"""

import errno
import itertools
import os
import resource
import signal
import sys

from logscan.cli import main

FAULT, AT, STORE = sys.argv.pop(1), int(sys.argv.pop(1)), os.environ["LOGSCAN_STORE"]
changes = itertools.count()


def change():
    n = next(changes)
    if n == AT:
        os.write(2, b"FAULT INJECTED\n")
        if FAULT == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if FAULT == "torn":
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    if (n == AT and FAULT == "once") or (n >= AT and FAULT in ("full", "denied")):
        code = {"full": errno.ENOSPC, "denied": errno.EROFS, "once": errno.EIO}[FAULT]
        raise OSError(code, os.strerror(code))


def watch(event, args):
    writes = event in ("os.rename", "os.remove") or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and str(args[0]).startswith(STORE):
        change()


def fsync(descriptor, real=os.fsync):
    change()
    real(descriptor)


sys.dont_write_bytecode = True
sys.addaudithook(watch)
os.fsync = fsync
try:
    main()
finally:
    os.write(2, b"CHANGES %d\n" % next(changes))
