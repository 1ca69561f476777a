"""Makes Python import a checkout's own copy of the project, whatever copy is installed.

Each process gets a copy as sitecustomize.py, which runs in the benchmark's interpreter. So it imports
nothing from logscan, and stays within Python 3.8.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False  # importing typing would slow the start of every benchmark
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.realpath(__file__))


class OwnCode:
    def __init__(self, own: str, work_tree: str, checkouts: str, *sources: str) -> None:
        """`own` replaces `work_tree` and other `checkouts`. Packages in `sources` replace installed ones."""
        self.own, self.work_tree, self.checkouts = own + os.sep, work_tree + os.sep, checkouts
        self.sources = list(sources)
        # An environment may lie inside the work tree.
        prefixes = (os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix))
        self.environments = tuple(p for p in prefixes if p.startswith(self.work_tree) and p != self.work_tree)

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        others = (one for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        if not (spec and spec.origin and spec.has_location):
            return spec
        if name == "subprocess":
            _pass_hook_to_children(spec.loader)
        origin = os.path.realpath(spec.origin)
        # Either tree may lie inside the other.
        if origin.startswith(self.own) and not (
            origin.startswith(self.work_tree) and self.work_tree.startswith(self.own)
        ):
            return spec
        # Another commit's build installed itself.
        if self.checkouts and origin.startswith(self.checkouts + os.sep):
            within = origin[len(self.checkouts) + 1 :].partition(os.sep)[2]
        elif {"site-packages", "dist-packages"} & set(origin.split(os.sep)):
            own = None if path else PathFinder.find_spec(name, self.sources)
            return own if own and own.has_location else spec
        elif origin.startswith(self.work_tree) and not origin.startswith(self.environments):
            within = origin[len(self.work_tree) :]
        else:
            return spec
        if not os.path.exists(os.path.join(self.own, within)):
            raise ModuleNotFoundError(
                f"logscan: this side has no {within}, and both sides would share {origin}. "
                "Make it with --build, or list it under keep in [benchmark].",
                name=name,
            )
        return spec_from_file_location(name, os.path.join(self.own, within))


def _pass_hook_to_children(loader: Any) -> None:
    """Launchers such as asv drop PYTHONPATH, and this hook with it. So `subprocess` puts it back."""
    load = loader.exec_module

    def exec_module(module: Any) -> None:
        load(module)
        start = module.Popen.__init__

        def with_hook(self: Any, *args: Any, env: Any = None, **options: Any) -> None:
            wanted = os.environ if env is None else env
            if HERE not in (path := wanted.get("PYTHONPATH", "")).split(os.pathsep):
                env = {**wanted, "PYTHONPATH": os.pathsep.join(filter(None, [HERE, path]))}
            start(self, *args, env=env, **options)

        module.Popen.__init__ = with_hook

    loader.exec_module = exec_module


if __name__ == "sitecustomize":
    with open(os.path.join(HERE, "folders"), "rb") as file:
        sys.meta_path.insert(0, OwnCode(*os.fsdecode(file.read()).split("\0")))  # type: ignore[arg-type]
    # This file hides the environment's own sitecustomize.
    hidden = PathFinder.find_spec(__name__, [one for one in sys.path if os.path.realpath(one) != HERE])
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))
