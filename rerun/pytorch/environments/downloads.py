"""What a set of environments would download."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from ....scrapers.urls import without_secrets
from .cache import EnvironmentCache
from .index import PACKAGE_INDEX, TORCH_REMOTE, TORCHBENCH_REMOTE, Indexes, Wheel, probe, size_of
from .recipes import Recipe, name_of
from .results import Download
from .uv import Uv, find_uv, require_uv


def downloads_for(
    recipes: Iterable[Recipe], cache: EnvironmentCache, indexes: Indexes, *, planning: bool
) -> list[Download]:
    """The largest first. Wheels that an earlier install left in uv's cache are listed too."""
    found: list[Download] = []
    with TemporaryDirectory(prefix="logscan-") as scratch:
        for recipe in recipes:
            if not cache.is_ready(recipe.id):
                if not planning:
                    require_uv()  # before the user is asked
                found += [*_wheels(recipe, Uv(Path(scratch)), indexes, planning), *_sources(recipe)]
    return sorted(dict.fromkeys(found), key=lambda one: -(one.bytes or 0))


def _wheels(recipe: Recipe, uv: Uv, indexes: Indexes, planning: bool) -> list[Download]:
    build, searched = recipe.torch, list(filter(None, [recipe.index, PACKAGE_INDEX.url()]))
    local = os.path.isabs(build.location)
    file = None if local else probe(build.location)
    torch = [] if local else [Download(build.name, _host(build.location), file.size if file else None)]

    def listed(name: str, version: str) -> Download:
        wheels = (wheel for index in searched for wheel in indexes.wheels(index, name, recipe.python))
        url = next((wheel.link.url for wheel in wheels if str(wheel.version) == version), None)
        return Download(f"{name} {version}", _host(url or searched[-1]), size_of(url) if url else None)

    # To resolve, uv downloads whole wheels unless the server offers their metadata or byte ranges.
    def resolves_cheaply(has_metadata: bool, url: str) -> bool:
        return has_metadata or (not planning and bool((found := probe(url)) and found.serves_ranges))

    samples = (_sample(index, recipe, indexes) for index in searched)
    if (
        build.is_archive
        or not find_uv()
        or not (local or resolves_cheaply(build.has_metadata, build.location))
        or not all(
            wheel and resolves_cheaply(bool(wheel.link.dist_info_metadata), wheel.link.url)
            for wheel in samples
        )
    ):
        rest = "dependencies" + (f", with {', '.join(recipe.packages)}" if recipe.packages else "")
        return [*torch, Download(rest, " and ".join(dict.fromkeys(map(_host, searched))), None)]
    pins = {name: version for name, version in uv.resolve(recipe).items() if name != "torch"}
    with ThreadPoolExecutor(8) as pool:
        return [*torch, *pool.map(listed, pins, pins.values())]


def _sample(index: str, recipe: Recipe, indexes: Indexes) -> Wheel | None:
    """One of the index's wheels, which shows whether it offers metadata or byte ranges."""
    listed = (
        indexes.wheels(index, name, recipe.python) for name in (*map(name_of, recipe.packages), "torch")
    )
    return next((wheels[-1] for wheels in listed if wheels), None)


def _sources(recipe: Recipe) -> list[Download]:
    if not recipe.harness:
        return []
    at = recipe.harness.removeprefix("refs/tags/")[:10]
    harness = Download(f"benchmarks/dynamo at {at}", without_secrets(TORCH_REMOTE.get()), None)
    models = Download(f"TorchBench as pinned at {at}", without_secrets(TORCHBENCH_REMOTE.get()), None)
    return [harness, models] if recipe.torchbench else [harness]


def _host(url: str) -> str:
    return urlsplit(without_secrets(url)).netloc
