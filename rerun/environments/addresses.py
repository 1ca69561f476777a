"""Where packages and sources come from. Each address is read from the environment on use."""

import os
from typing import NamedTuple

from ...core.errors import LogscanError
from ...scrapers.services.urls import origin


class Address(NamedTuple):
    variable: str
    default: str
    inherits: tuple[str, ...] = ()  # other tools' variables, used where ours is not set

    def get(self) -> str:
        inherited = (os.environ.get(name, "").strip() for name in self.inherits)
        chosen = os.environ.get(self.variable, "").strip() or next(filter(origin, inherited), self.default)
        return chosen.rstrip("/")

    def url(self) -> str:
        if origin(url := self.get()) is None:
            raise LogscanError(f"{self.variable} must be an http(s) URL, such as {self.default}.")
        return url


PACKAGE_INDEX = Address(
    "LOGSCAN_PACKAGE_INDEX", "https://pypi.org/simple", ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
)
NIGHTLY_INDEX = Address("LOGSCAN_NIGHTLY_INDEX", "https://download.pytorch.org/whl/nightly")
# It holds an index for each variant of a release: cpu, cu130 and so on.
VARIANT_INDEXES = Address("LOGSCAN_TORCH_INDEX", "https://download.pytorch.org/whl")
TORCH_REMOTE = Address("LOGSCAN_TORCH_REMOTE", "https://github.com/pytorch/pytorch.git")
TORCHBENCH_REMOTE = Address("LOGSCAN_TORCHBENCH_REMOTE", "https://github.com/pytorch/benchmark.git")
