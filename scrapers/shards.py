"""PyTorch's CI splits one test configuration over several jobs. No other project's names are read so."""

import re

PYTORCH_REPO = "pytorch/pytorch"


def config_of(job_name: str, repo: str | None) -> str:
    """A job's test configuration. PyTorch's names add a shard and a runner, which are not part of it."""
    sharded = (repo or "").lower() == PYTORCH_REPO and re.search(r"\(([\w.-]+), \d+, \d+[,)]", job_name)
    return sharded[1] if sharded else job_name
