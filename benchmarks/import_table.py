"""The time and peak memory of importing a large CSV, and the fixed cost of reading a small one.

python benchmarks/import_table.py [ROWS]
"""

import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory


def write_table(path: Path, rows: int, *, sweep: bool) -> None:
    """Runs of 1,000 results each. A sweep adds a column that becomes a param and one that is context."""
    rng, start = random.Random(0), datetime(2024, 1, 1, tzinfo=UTC)
    with path.open("w") as file:
        file.write("model,time,commit,value,unit" + ",size,docker" * sweep + "\n")
        for row in range(rows):
            run, case = divmod(row, 1000)
            if case == 0:
                job = f"{start + timedelta(hours=6 * run):%Y-%m-%dT%H:%M:%SZ},{rng.getrandbits(160):040x}"
            model, others = (case // 10, f",{2 ** (case % 10)},ci:{run // 50}") if sweep else (case, "")
            file.write(f"suite/benchmark_{model},{job},{rng.gauss(100, 1):.4f},ms{others}\n")


def measure(*arguments: str | Path) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "logscan", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"logscan {arguments[0]} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def fixed_cost(data: bytes, times: int = 100) -> str:
    from logscan.parsers.tables import TableOptions, is_table, parse_table

    start = time.process_time()
    for _ in range(times):
        is_table(data, TableOptions())
        parse_table(data, TableOptions())
    return f"{(time.process_time() - start) / times * 1000:.1f} ms of CPU"


def main(rows: int = 1_000_000) -> None:
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "table.csv")
        for sweep in (False, True) if rows else ():
            write_table(table, rows, sweep=sweep)
            size = f"{rows:,} rows{', a sweep' * sweep} ({table.stat().st_size / 1e6:.0f} MB)"
            print(f"import {size}: {measure('import', table, '--store', Path(scratch, str(sweep)))}")
        if rows:
            measure("export", "-o", table, "--store", Path(scratch, "True"))
            size = f"their export ({table.stat().st_size / 1e6:.0f} MB)"
            print(f"import {size}: {measure('import', table, '--store', Path(scratch, 'copy'))}")
        write_table(table, 40, sweep=False)
        print(f"read 40 rows: {fixed_cost(table.read_bytes())}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
