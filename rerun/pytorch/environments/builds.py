"""Finds the builds of torch that a user names: releases, nightlies and wheels."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from unearth import Link

from ....core.errors import LogscanError
from ....scrapers.urls import origin, without_secrets
from .index import NIGHTLY_INDEX, PACKAGE_INDEX, VARIANT_INDEXES, Indexes, Wheel, probe
from .machine import Machine
from .results import BuildKind

_NIGHTLY = re.compile(r"nightly(?:[-:=]?(\d{4})-?(\d\d)-?(\d\d))?|(?:dev)?(20\d\d)-?(\d\d)-?(\d\d)")
_FORMS = "a release (2.13.0, 2.13.0+cpu), a nightly (2.14.0.dev20261201, 2026-12-01, nightly) or a wheel"


@dataclass(frozen=True, kw_only=True)
class TorchBuild:
    kind: BuildKind
    version: str | None  # None for an archive that has not been opened
    source: str  # where it is, without any password
    commit: str | None = None  # of pytorch/pytorch, where it is known
    location: str = field(repr=False)  # the file's URL or path
    index: str | None = field(default=None, repr=False)  # None for the package index
    identity: str = field(repr=False)  # equal for equal builds, however they were named
    has_metadata: bool = field(default=False, repr=False)  # the index serves it apart (PEP 658)
    variant: str | None = field(default=None, repr=False)  # of the nightlies most like a CI build: cu130
    day: int | None = field(default=None, repr=False)  # when a CI build was made, as a nightly spells it

    @property
    def is_archive(self) -> bool:
        """CI's artifacts.zip, which holds the wheel."""
        return Link(self.location).filename.endswith(".zip")

    @property
    def is_released(self) -> bool:
        """A release, or a wheel of one, which has a tag and a torchvision of its own."""
        if self.kind != "wheel" or not self.version:
            return self.kind == "release"
        return not (Version(self.version).is_prerelease or "git" in self.version)

    @property
    def name(self) -> str:
        return f"torch {self.version}" if self.version else f"torch from {self.source}"


def listed_build(wheel: Wheel, index: str | None, commit: str | None = None) -> TorchBuild:
    shown = without_secrets(index or PACKAGE_INDEX.url())
    return TorchBuild(
        kind="nightly" if wheel.version.is_devrelease else "release",
        version=str(wheel.version),
        source=shown,
        commit=commit,
        location=wheel.link.url,
        index=index,
        identity=f"{wheel.version} {shown}",
        has_metadata=bool(wheel.link.dist_info_metadata),
    )


def find_builds(specs: Sequence[str], machine: Machine, indexes: Indexes) -> list[TorchBuild]:
    """A build for each. Nightlies come from one variant, so that the sides differ in nothing else."""
    nightlies = [spec for spec in specs if not _is_file(spec) and _is_nightly(spec)]
    listed = _common_variant(nightlies, machine, indexes) if nightlies else []

    def find(spec: str) -> TorchBuild:
        if spec in nightlies:
            return listed_build(_nightlies_named(spec, listed)[-1], NIGHTLY_INDEX.url())
        return _file(spec, machine) if _is_file(spec) else _release(_version(spec), machine, indexes)

    return [find(spec) for spec in specs]


def is_range(spec: str) -> bool:
    return ".." in spec and not _is_file(spec)


def _is_file(spec: str) -> bool:
    return bool(origin(spec)) or spec.endswith((".whl", ".zip"))


def builds_between(first: str, last: str, machine: Machine, indexes: Indexes) -> list[TorchBuild]:
    """Both ends and every release, or every nightly, between them, oldest first."""
    old, new = find_builds([first, last], machine, indexes)
    if old.kind != new.kind or old.kind == "wheel" or old.index != new.index:
        raise LogscanError(
            f"the ends of {first}..{last} must be two releases or two nightlies. "
            "To search any other builds, give --torch for each, oldest first."
        )
    low, high = Version(str(old.version)), Version(str(new.version))
    if low >= high:
        raise LogscanError(f"{first} is not older than {last}. Write the range as OLDER..NEWER.")
    between = {
        wheel.version: listed_build(wheel, old.index)
        for wheel in indexes.wheels(old.index or PACKAGE_INDEX.url(), "torch", machine.python)
        if low < wheel.version < high and wheel.version.local == low.local and not wheel.link.is_yanked
        if wheel.version.is_prerelease == low.is_devrelease
    }
    return [old, *between.values(), new]


def nightly_variants(machine: Machine, indexes: Indexes, preferred: str | None = None) -> list[list[Wheel]]:
    """The nightlies of each variant that runs here, the best variant first."""
    variants: dict[str, list[Wheel]] = {}
    for wheel in indexes.nightlies("torch", machine.python):
        variants.setdefault(wheel.version.local or "", []).append(wheel)
    cuda = sorted((name for name in variants if re.fullmatch(r"cu\d{3,}", name)), reverse=True)
    cuda.sort(key=lambda name: name != preferred)

    def suits_card(name: str) -> bool:
        major, minor = int(name[2:-1]), int(name[-1])
        return machine.supports_cuda(major) and machine.has_kernels_in((major, minor))

    # A build for CUDA runs on the CPU too. macOS's builds name no variant.
    usable = filter(suits_card, cuda) if machine.on_gpu else ["cpu", *cuda]
    return [variants[name] for name in (*usable, "") if name in variants]


def _common_variant(specs: Sequence[str], machine: Machine, indexes: Indexes) -> list[Wheel]:
    """The nightlies of the best variant that has all of these. Any variant, if the user names several."""
    named = {_version(spec).local for spec in specs if "+" in spec}
    everything = indexes.nightlies("torch", machine.python)
    variants = [[w for w in everything if w.version.local == name] for name in named]
    variants = variants or nightly_variants(machine, indexes)
    for wheels in [everything] if len(named) > 1 else variants:
        if all(_nightlies_named(spec, wheels) for spec in specs):
            return wheels
    best = variants[0] if variants else []
    held = f"{best[0].version} to {best[-1].version}" if best else "none"
    raise LogscanError(
        f"{without_secrets(NIGHTLY_INDEX.url())} has no nightly {' and '.join(dict.fromkeys(specs))} "
        f"of one variant for {machine}. It lists {held}."
    )


def _is_nightly(spec: str) -> bool:
    return bool(_NIGHTLY.fullmatch(spec)) or _version(spec).is_devrelease


def _nightlies_named(spec: str, wheels: Sequence[Wheel]) -> list[Wheel]:
    if found := _NIGHTLY.fullmatch(spec):
        day = "".join(filter(None, found.groups()))
        return [wheel for wheel in wheels if not day or wheel.version.dev == int(day)]
    version = _version(spec)
    return [
        w
        for w in wheels
        if w.version == version or (not version.local and w.version.public == version.public)
    ]


def _version(spec: str) -> Version:
    try:
        return Version(spec)
    except InvalidVersion:
        raise LogscanError(f"{spec!r} names no build of torch. Give {_FORMS}.") from None


def _release(version: Version, machine: Machine, indexes: Indexes) -> TorchBuild:
    index = f"{VARIANT_INDEXES.url()}/{version.local}" if version.local else None
    wheels = indexes.wheels(index or PACKAGE_INDEX.url(), "torch", machine.python)
    # A mirror of one variant's index lists 2.13.0 as 2.13.0+cpu.
    alike = [wheel for wheel in wheels if version in (wheel.version, Version(wheel.version.public))]
    if alike:
        return listed_build(alike[0], index)
    held = ", ".join(list(dict.fromkeys(str(wheel.version) for wheel in wheels))[-8:]) or "none"
    raise LogscanError(
        f"{without_secrets(index or PACKAGE_INDEX.url())} has no wheel of torch {version} for Python "
        f"{machine.python.name} on this machine. The newest that it has: {held}. "
        "--python names another Python."
    )


def _file(spec: str, machine: Machine) -> TorchBuild:
    remote = origin(spec) is not None
    location = spec if remote else os.path.abspath(os.path.expanduser(spec))
    shown = without_secrets(location) if remote else location
    name = Link(location).filename if remote else Path(location).name
    version = None
    if not name.endswith(".zip"):
        try:
            package, version, _, tags = parse_wheel_filename(name)
        except InvalidWheelFilename:
            package = None
        if package != "torch":
            raise LogscanError(f"{shown} is not named as a wheel of torch is: torch-VERSION-TAGS.whl.")
        if not machine.python.accepts(tags):
            raise LogscanError(
                f"{name} is not for Python {machine.python.name} on this machine. Name one with --python."
            )
    if not (probe(location) if remote else os.path.isfile(location)):
        raise LogscanError(f"there is no file {shown}.")
    identity = shown
    if remote and (query := urlsplit(location).query):  # hashed, since it may hold a secret
        identity += f" {hashlib.sha256(query.encode()).hexdigest()}"
    if not remote:  # by content, since a rebuilt wheel keeps its name
        with open(location, "rb") as file:
            identity = hashlib.file_digest(file, "sha256").hexdigest()
    # A nightly pins a triton that only the nightly index has.
    index = NIGHTLY_INDEX.url() if version and version.is_devrelease else None
    return TorchBuild(
        kind="wheel",
        version=str(version) if version else None,
        source=shown,
        location=location,
        index=index,
        identity=identity,
    )
