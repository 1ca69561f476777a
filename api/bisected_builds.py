"""Builds of torch as the candidates of a bisection. Each is installed when the search first needs it."""

import math
from collections.abc import Callable, Sequence

from ..core.errors import IncompleteError, LogscanError
from ..rerun.bisection.builds import BuildError
from ..rerun.bisection.git import Candidate
from ..rerun.environments.results import Download
from ..rerun.run_config import Side
from ..rerun.settings import Settings
from .rerun_setup import Installer


class TorchBuilds:
    interleaves = True
    ready = None

    def __init__(
        self,
        installer: Installer,
        specs: Sequence[str],
        max_builds: int | None,
        side_in: Callable[[Settings], Side],
    ) -> None:
        self._installer, self._max_builds, self._side_in = installer, max_builds, side_in
        self._choice = installer.named(specs, installer.sides[0].python)
        builds = [recipe.torch for recipe in self._choice.recipes]
        self.candidates = [Candidate(b.source if b.kind == "wheel" else str(b.version)) for b in builds]
        self.ids = [recipe.id for recipe in self._choice.recipes]
        self._installs = 0

    def prepare(self, candidate: Candidate, side: Side) -> Side:
        installer, recipe = self._installer, self._choice.recipes[self.candidates.index(candidate)]
        made = installer.describe(recipe)
        if not made.cached:
            if self._installs == self._max_builds:
                raise IncompleteError(f"The budget of --max-builds {self._max_builds} is spent.")
            if not self._installs:
                installer.obtain_consent(self._downloads(), self._choice.notes)
            self._installs += 1
        try:
            installer.make(recipe)
        except LogscanError as error:
            raise BuildError(str(error)) from None
        return self._side_in(installer.settings_for(made, side))

    def _downloads(self) -> list[Download]:
        """For the whole search, so that it asks once. One build between the ends gives the others' size."""
        installer, recipes = self._installer, self._choice.recipes
        found = installer.downloads([recipes[0], recipes[-1]])
        between = [recipe for recipe in recipes[1:-1] if not installer.cache.is_ready(recipe.id)]
        if between and (sample := installer.downloads([between[len(between) // 2]])):
            visits = min(math.ceil(math.log2(len(recipes) - 1)), len(between))
            own = [one.bytes for one in sample if one not in found]
            size = None if None in own else visits * sum(filter(None, own))
            found.insert(
                0,
                Download(f"about {visits} of the {len(recipes) - 2} builds between", sample[0].source, size),
            )
        return found
