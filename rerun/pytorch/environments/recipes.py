"""What goes into one environment."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ....core.errors import LogscanError
from ....core.records import Job
from .builds import TorchBuild
from .index import NIGHTLY_INDEX, PACKAGE_INDEX, Indexes
from .machine import Interpreter

# All that a log can choose is the version of one of these. torchvision's follows from torch's.
FROM_LOGS = ("transformers", "timm", "diffusers", "numpy", "triton")
# Before this, torchvision did not pin torch, so a resolver could fall back on it for any torch.
_TORCHVISION = "torchvision>=0.9"
_FIRST_WITH_NUMPY_2 = (2, 3)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the models need beside torch."""

    libraries: tuple[str, ...] = ()
    own_code: bool = False  # a user's factory or command, whose imports are not known
    harness: bool = False
    torchbench: bool = False  # TorchBench's repository, beside the harness
    packages: tuple[str, ...] = ()  # as the user asked for them


@dataclass(frozen=True, kw_only=True)
class Recipe:
    torch: TorchBuild
    python: Interpreter
    packages: tuple[str, ...]
    index: str | None = field(repr=False)  # searched before the package index
    harness: str | None = None  # the commit or tag of its source
    torchbench: bool = False

    @property
    def id(self) -> str:
        what = self.torch.identity, self.python.version, sorted(self.packages), self.harness, self.torchbench
        return hashlib.sha256(ascii(what).encode()).hexdigest()[:12]


def checked_packages(texts: Sequence[str]) -> tuple[str, ...]:
    for text in texts:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            raise LogscanError(f"--package takes NAME or NAME==VERSION, not {text!r}.") from None
        if wanted.url or canonicalize_name(wanted.name) == "torch":
            raise LogscanError(f"--package takes no URL, and not torch, which --torch chooses: {text!r}.")
    return tuple(str(Requirement(text)) for text in texts)


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def logged_versions(job: Job) -> dict[str, Version]:
    stated = ((canonicalize_name(name), _version(text)) for name, text in job.packages.items())
    return {name: version for name, version in stated if name in FROM_LOGS and version}


def logged_torch(job: Job) -> Version | None:
    return _version(job.packages.get("torch", ""))


def _version(text: str) -> Version | None:
    try:
        return Version(text) if len(text) <= 64 else None
    except InvalidVersion:
        return None


def libraries_for(
    torch: TorchBuild,
    needs: Needs,
    versions: Mapping[str, Version],
    python: Interpreter,
    indexes: Indexes,
    notes: list[str],
) -> list[str]:
    """Requirements. A library that `versions` lacks gets the newest, pinned so that both sides agree."""
    own = {name_of(text): text for text in needs.packages}
    optional = {"numpy", *(versions if needs.own_code else ())} - {"triton", *needs.libraries}
    chosen = []
    names = [*needs.libraries, *sorted(optional)]
    # Left to the resolver, timm would bring a torchvision that cannot be imported with a nightly.
    names += ["torchvision"] if "timm" in (*needs.libraries, *own) else []
    for name in dict.fromkeys(names):
        if name in own:
            continue
        if name == "torchvision":
            chosen.append(_TORCHVISION if torch.is_released else _nightly_vision(torch, python, indexes))
        elif name not in FROM_LOGS:
            chosen.append(name)
        elif listed := indexes.releases(PACKAGE_INDEX.url(), name, python):
            chosen.append(_pinned(name, versions.get(name), listed, torch, notes))
        elif name not in optional:
            raise LogscanError(f"the package index has no wheel of {name} for Python {python.name}.")
    return [*chosen, *own.values()]


def _pinned(
    name: str, wanted: Version | None, listed: Sequence[Version], torch: TorchBuild, notes: list[str]
) -> str:
    if wanted in listed:
        return f"{name}=={wanted}"
    if name == "numpy":  # other packages limit it, so the resolver chooses
        return "numpy<2" if torch.version and Version(torch.version).release < _FIRST_WITH_NUMPY_2 else name
    if wanted is None:
        return f"{name}=={listed[-1]}"
    nearest = max((v for v in listed if v <= Version(wanted.base_version)), default=listed[0])
    notes.append(f"The package index has no wheel of the job's {name} {wanted}, so {nearest} stands in.")
    return f"{name}=={nearest}"


def _nightly_vision(torch: TorchBuild, python: Interpreter, indexes: Indexes) -> str:
    """A released torchvision refuses any torch but its own, so the nearest nightly is taken."""
    version = Version(torch.version or "0")
    wheels = [
        w for w in indexes.wheels(NIGHTLY_INDEX.url(), "torchvision", python) if w.version.is_devrelease
    ]
    alike = [w for w in wheels if w.version.local == (torch.variant or version.local)] or wheels
    if not alike:
        raise LogscanError(
            f"the nightly index has no torchvision for Python {python.name}. Name one with --package."
        )
    day = torch.day or version.dev or max(w.version.dev or 0 for w in alike)
    nearest = max(
        (w for w in alike if (w.version.dev or 0) <= day), key=lambda w: w.version, default=alike[0]
    )
    return f"torchvision=={nearest.version}"
