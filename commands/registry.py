"""Every command, in the order of `--help`. Those with a Python function are also `logscan.NAME`."""

# ruff: noqa: I001
from .init.command import init as init
from .fetch import fetch as fetch
from .import_files import import_files as import_files
from .parse import parse as parse
from .discover import discover as discover
from .list import list as list
from .show import show as show
from .stats import stats as stats
from .flaky import flaky as flaky
from .changes import changes as changes
from .threshold import threshold as threshold
from .check import check as check
from .compare import compare as compare
from .watch import watch as watch
from .reproduce import reproduce as reproduce
from .bisect import bisect as bisect
from .backfill import backfill as backfill
from .environments import environments as environments, remove_environments as remove_environments
from .report import report as report
from .export import export as export
from .upkeep import info, verify, rebuild, scrub, prune  # noqa: F401
from .demo import demo as demo
