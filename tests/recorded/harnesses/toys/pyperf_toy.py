import os

import pyperf

runner = pyperf.Runner()
runner.bench_func("slowed", sum, range(20_000 * int(os.environ["SLOWDOWN"])))
runner.bench_func("steady sum", sum, range(64))
