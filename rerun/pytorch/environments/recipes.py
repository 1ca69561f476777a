"""What goes into one environment."""

import hashlib
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PathDistribution

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ....core.errors import LogscanError
from .builds import TorchBuild
from .index import NIGHTLY_INDEX, Indexes
from .machine import Interpreter, Machine
from .sources import TorchHistory

# A log can choose the versions of these packages, and nothing else. torchvision's follows from torch's.
FROM_LOGS = ("transformers", "timm", "diffusers", "numpy", "triton")
# Older releases do not pin torch, so the resolver would pair one of them with any torch.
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


def versions_of(packages: Mapping[str, str], names: Collection[str]) -> dict[str, Version]:
    """The valid versions among those stated for these packages."""
    versions: dict[str, Version] = {}
    for name, text in packages.items():
        if canonicalize_name(name) in names and len(text) <= 64:
            with suppress(InvalidVersion):
                versions[canonicalize_name(name)] = Version(text)
    return versions


@dataclass
class RecipeMaker:
    """Chooses the packages and the harness that go with a build, and notes each substitute."""

    needs: Needs
    machine: Machine
    indexes: Indexes
    history: TorchHistory
    notes: list[str] = field(default_factory=list)

    def recipe(self, build: TorchBuild, versions: Mapping[str, Version]) -> Recipe:
        """A library that `versions` lacks gets the newest, pinned so that both sides agree."""
        packages = self._libraries(build, versions)
        has_triton = _brings_triton(build) or any("triton" in name_of(text) for text in packages)
        if self.machine.on_gpu and not has_triton:
            packages += self._triton(build, versions.get("triton"))
        from_nightlies = any("+" in text or ".dev" in text for text in packages)
        if self.needs.torchbench:
            self.notes.append(
                "TorchBench's install.py is not run, so a model that needs its data or packages will fail."
            )
        return Recipe(
            torch=build,
            python=self.machine.python,
            packages=tuple(packages),
            index=build.index or (NIGHTLY_INDEX.url() if from_nightlies else None),
            harness=self._source_of(build) if self.needs.harness else None,
            torchbench=self.needs.torchbench,
        )

    def _libraries(self, build: TorchBuild, versions: Mapping[str, Version]) -> list[str]:
        needs, python = self.needs, self.machine.python
        own = {name_of(text): text for text in needs.packages}
        optional = {"numpy", *(versions if needs.own_code else ())} - {"triton", *needs.libraries}
        names, chosen = [*needs.libraries, *sorted(optional)], []
        # Left to the resolver, timm would bring a torchvision that cannot be imported with a nightly.
        names += ["torchvision"] if "timm" in (*needs.libraries, *own) else []
        for name in dict.fromkeys(name for name in names if name not in own):
            if name == "torchvision":
                chosen.append(_TORCHVISION if build.is_released else self._nightly_vision(build))
            elif name not in FROM_LOGS:
                chosen.append(name)
            elif listed := self.indexes.releases(name, python):
                chosen.append(self._pinned(name, versions.get(name), listed, build))
            elif name not in optional:
                raise LogscanError(f"the package index has no wheel of {name} for Python {python.name}.")
        return [*chosen, *own.values()]

    def _pinned(self, name: str, wanted: Version | None, listed: Sequence[Version], build: TorchBuild) -> str:
        if wanted in listed:
            return f"{name}=={wanted}"
        if name == "numpy":  # other packages limit it, so the resolver chooses
            return (
                "numpy<2" if build.version and Version(build.version).release < _FIRST_WITH_NUMPY_2 else name
            )
        if wanted is None:
            return f"{name}=={listed[-1]}"
        nearest = max((v for v in listed if v <= Version(wanted.base_version)), default=listed[0])
        self.notes.append(
            f"The package index has no wheel of the job's {name} {wanted}, so {nearest} stands in."
        )
        return f"{name}=={nearest}"

    def _nightly_vision(self, build: TorchBuild) -> str:
        """A released torchvision refuses any torch but its own, so the nearest nightly is taken."""
        version, python = Version(build.version or "0"), self.machine.python
        listed = [wheel.version for wheel in self.indexes.nightlies("torchvision", python)]
        alike = [one for one in listed if one.local == (build.variant or version.local)] or listed
        if not alike:
            raise LogscanError(
                f"the nightly index has no torchvision for Python {python.name}. Name one with --package."
            )
        day = build.day or version.dev
        return f"torchvision=={max((v for v in alike if not day or (v.dev or 0) <= day), default=alike[0])}"

    def _triton(self, build: TorchBuild, logged: Version | None) -> list[str]:
        """The triton that the commit pins; else its release, the job's release, or the newest."""
        number, pin = self.history.triton_at(build.commit) if build.commit else ("", "")
        pinned = f"git{pin[:8]}" if pin else logged and logged.local
        for name in ("triton", "pytorch-triton") if pinned else ():
            for wheel in self.indexes.wheels(NIGHTLY_INDEX.url(), name, self.machine.python):
                if wheel.version.local == pinned:
                    return [f"{name}=={wheel.version}"]
        releases = {str(one): one for one in self.indexes.releases("triton", self.machine.python)}
        if not releases:
            self.notes.append("No triton was found, so Inductor cannot compile for the GPU.")
            return []
        stated = releases.get(number) or releases.get(logged.base_version if logged else "")
        chosen = stated or max(releases.values())
        if pin or chosen != logged:
            self.notes.append(
                f"The triton that {build.name} was built for was not found, so release {chosen} stands in."
            )
        return [f"triton=={chosen}"]

    def _source_of(self, build: TorchBuild) -> str:
        """The harness imports torch's internals, so it must come from the build's own commit."""
        version, history = Version(build.version or "0"), self.history
        if build.is_released:
            return f"refs/tags/v{version.base_version}"
        local = (version.local or "").partition("git")[2]
        found = build.commit or (
            history.nightlies.get(version.dev) if version.dev else local and history.on_main(local)
        )
        if not found:
            raise LogscanError(
                f"the commit of {build.name} is not known. Name its checkout with --harness PATH."
            )
        return found


def _brings_triton(build: TorchBuild) -> bool:
    """Whether the build depends on a triton. Published builds do, and those from source do not."""
    if build.kind == "wheel" and not build.is_archive:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(build.location) as wheel:
            folders = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
            return any("triton" in one for path in folders for one in PathDistribution(path).requires or ())
    return bool(build.version) and "git" not in str(build.version) and build.kind != "ci"
