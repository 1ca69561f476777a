"""What a query's name and flags mean, and the queries that are built in."""

import re
from dataclasses import asdict, replace

from ..core.config import Config, Query
from ..core.errors import LogscanError
from ..core.records import VLLM_RUNNER_REPO
from .services import service_named

# PyTorch's Inductor smoke test. Its runner, its name's prefix and its model have all changed before.
SMOKE_TEST = Query(
    service="github",
    repo="pytorch/pytorch",
    workflow="inductor-periodic.yml",
    branch="main",
    job="(inductor_torchbench_smoketest_perf,",
    last=65,
)
# Only scheduled runs: one started by hand has other settings, and may measure a pull request.
_NIGHTLY = Query(service="github", repo="pytorch/pytorch", branch="main", event="schedule", last=14)
_INDUCTOR = replace(_NIGHTLY, artifacts="test-reports-*")
_VLLM = replace(_NIGHTLY, workflow="vllm-benchmark.yml", job="Run vLLM benchmarks")
PRESETS = {
    "inductor-nightly": replace(_INDUCTOR, workflow="inductor-perf-test-nightly.yml", job="_perf, "),
    "inductor-nightly-h100": replace(
        _INDUCTOR, workflow="inductor-perf-test-nightly-h100.yml", job="_perf_cuda_h100, "
    ),
    # The archive repeats each result in several forms. These files are what the dashboard reads.
    "vllm-benchmarks": replace(_VLLM, repo=VLLM_RUNNER_REPO, artifacts="benchmark-results--*/*.pytorch.json"),
    # NVIDIA's GPUs moved here in March 2026. These jobs upload no archive, so their logs are read.
    "vllm-benchmarks-nvidia": _VLLM,
}


def resolve_query(name: str | None, config: Config, overrides: Query) -> Query:
    """A named query or "last-N", refined by flags. For pytorch/pytorch, the smoke test fills the rest."""
    if name is None:
        query = Query()
    elif name in config.queries:
        query = config.queries[name]
    elif name in PRESETS:
        query = replace(PRESETS[name], last=None) if overrides.since else PRESETS[name]
    elif last := re.fullmatch(r"last-([0-9]{1,9})", name):
        query = Query(last=int(last[1]))
    else:
        named = ", ".join(config.queries) or "none"
        raise LogscanError(
            f"unknown query {name!r}. Use last-N, {', '.join(PRESETS)}, "
            f"or a query in logscan.toml (it has {named})."
        )
    stands_alone = query.repo is not None
    query = _refined(query, overrides)
    service = service_named(query.service)
    repo = service.checked_repo(query.repo)
    if (service.name, repo) == (SMOKE_TEST.service, SMOKE_TEST.repo) and not stands_alone:
        query = _refined(replace(SMOKE_TEST, last=None), query)
    if query.workflow and not service.has_workflows:
        raise LogscanError(f"--workflow names a GitHub workflow; {service.name} has none. Use --job.")
    if query.last is not None and query.last < 1:
        raise LogscanError("a query needs at least one run. Try last-65.")
    count = query.last or (None if query.since else SMOKE_TEST.last)
    return replace(query, service=service.name, repo=repo, last=count)


def _refined(query: Query, overrides: Query) -> Query:
    return replace(query, **{name: value for name, value in asdict(overrides).items() if value is not None})
