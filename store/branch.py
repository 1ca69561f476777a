"""A store on a git branch, to which any number of jobs can add at once.

A job first pushes its changes to a ref of its own, which cannot conflict. Then it folds every such pending
ref into the branch. If another job moves the branch first, that job or the next to succeed has seen the
pending ref too, so a job tries about twice however many there are. Readers take the branch and the pending
refs together, so a job that dies in between loses nothing.

A pending ref names a commit with no parent. Its tree holds the files that the job added or changed, and its
message lists those that the job removed.
"""

import base64
import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core.errors import LogscanError
from ..core.git import run_git

# What each reader derives for itself. The rest of the cache spares requests to the CI service, so it is kept.
_NOT_KEPT = re.compile(r"(tables|drafts|bisections)/|lock$|cache/(?!([0-9a-f]{2}|empty-artifacts)/)")
_REMOVED = "Removed: "
_PAUSES_S = (0.5, 2)  # before each repeat of a request that failed
# The machine's own settings must not change, sign or skip a file of the store.
_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
    "commit.gpgSign": "false",
    "push.gpgSign": "false",
    "gc.auto": "0",
    "user.name": "logscan",
    "user.email": "logscan@users.noreply.invalid",
}


class GitError(LogscanError):
    """Its text is what git and the server said."""


class Remote:
    """A repository on a server, and a bare one in `folder` for what is fetched from it."""

    def __init__(self, url: str, folder: Path, token: str | None = None) -> None:
        self.folder = folder.absolute()
        settings = _SETTINGS | {"remote.origin.url": url}
        if token:
            settings["http.extraHeader"] = f"Authorization: basic {basic_credentials(token)}"
        # Through the environment, so that the token is in no file and on no command line.
        self._env = {"GIT_DIR": str(self.folder), "GIT_CONFIG_COUNT": str(len(settings))}
        for n, (key, value) in enumerate(settings.items()):
            self._env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
        if not (self.folder / "HEAD").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.git("init", "--quiet", "--bare", "--template=")

    def git(self, *arguments: str, stdin: str = "", files: Path | None = None) -> str:
        """Runs git, to which the server is `origin`. `files` is the work tree, if the command needs one."""
        env = self._env | ({"GIT_WORK_TREE": str(files.absolute())} if files else {})
        done = run_git(files or self.folder, *arguments, env=env, stdin=stdin)
        if done.returncode:
            said = (line.strip() for line in done.stderr.splitlines() if not line.startswith("hint:"))
            raise GitError("\n".join(filter(None, said)) or f"git {arguments[0]} failed")
        return done.stdout

    def request(self, *arguments: str) -> str:
        """Runs a command that asks the server and is safe to repeat, again if it fails."""
        for pause in _PAUSES_S:
            with suppress(GitError):
                return self.git(*arguments)
            time.sleep(pause)
        return self.git(*arguments)


def basic_credentials(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


class BranchState(NamedTuple):
    tip: str | None  # None until the branch exists
    pending: dict[str, str]  # each pending ref's commit, oldest first


class StoreBranch:
    def __init__(self, remote: Remote, name: str) -> None:
        self.remote, self.name = remote, name
        self.ref = f"refs/heads/{name}"
        self.pending_prefix = f"refs/logscan/pending/{name}/"

    def fetch(self, *, history: bool = False) -> BranchState:
        """Fetches the branch and its pending refs, under the names that they have on the server."""
        # As a pattern, the branch need not exist.
        refspecs = [f"+{prefix}*:{prefix}*" for prefix in (self.ref, self.pending_prefix)]
        depth = f"--depth={2**31 - 1 if history else 1}"
        command = "fetch", "--quiet", "--prune", "--no-tags", depth, "origin", *refspecs
        try:
            self.remote.git(*command)
        except GitError:
            # A shallow fetch also fails when no ref matches.
            try:
                if not self.remote.request("ls-remote", "origin", self.ref, f"{self.pending_prefix}*"):
                    return BranchState(None, {})
                self.remote.request(*command)
            except GitError as error:
                raise GitError(f"cannot fetch the branch {self.name}:\n{error}") from None
        listed = self.remote.git("for-each-ref", "--format=%(refname) %(objectname)")
        refs = dict(line.split() for line in listed.splitlines())
        pending = {ref: commit for ref, commit in refs.items() if ref.startswith(self.pending_prefix)}
        return BranchState(refs.get(self.ref), pending)

    def restore(self, store: Path) -> None:
        """Fills an empty folder with the store's files, but for its tables."""
        store.mkdir(parents=True, exist_ok=True)
        self.remote.git("update-ref", "refs/restored", self._commit(self._folded(self.fetch()), "Restored"))
        self.remote.git("checkout-index", "--all", "--force", files=store)

    def save(self, store: Path, message: str) -> None:
        """Adds to the branch what has changed in the folder since `restore`."""
        if not (commit := self._changes(store, message)):
            self.fold(message)
            return
        # The time orders the refs, so that the later of two changes to one file wins.
        own = f"{self.pending_prefix}{time.time_ns()}-{secrets.token_hex(4)}"
        try:
            self.remote.request("push", "--quiet", "origin", f"{commit}:{own}")
        except GitError:
            # The server may take branches only. If not, that push fails too, and says why.
            self.fold(message, unpushed=commit)
            return
        try:
            self.fold(message, own=own)
        except GitError as error:
            raise GitError(
                f"{error}\nThe results are kept under {self.pending_prefix}, where later jobs read them."
            ) from None

    def fold(self, message: str, *, own: str | None = None, unpushed: str | None = None) -> None:
        """Moves the changes of the pending refs, and of the commit `unpushed`, to the branch.

        Stops early once another job has moved those of the ref `own`.
        """
        state, pauses = self.fetch(), iter(_PAUSES_S)
        while unpushed or (own in state.pending if own else state.pending):
            tree = self._folded(state, unpushed)
            try:
                if not state.tip or tree != self.remote.git("rev-parse", f"{state.tip}^{{tree}}").strip():
                    commit = self._commit(tree, message, state.tip)
                    self.remote.git("push", "--quiet", "origin", f"{commit}:{self.ref}")
            except GitError as error:
                before, state = state, self.fetch()
                if state.tip == before.tip:  # so this was no lost race
                    if (pause := next(pauses, None)) is None:
                        raise GitError(f"cannot push to the branch {self.name}:\n{error}") from None
                    time.sleep(pause)
            else:
                self._delete(list(state.pending))
                return

    def _delete(self, refs: Sequence[str]) -> None:
        # Another job may have deleted some already, and one that stays is only folded again.
        with suppress(GitError):
            if refs:
                self.remote.git("push", "--quiet", "origin", *(f":{ref}" for ref in refs))

    def _changes(self, store: Path, message: str) -> str | None:
        """The commit for a pending ref, or None if nothing has changed."""
        git = self.remote.git
        git("read-tree", "refs/restored")
        listed = git("ls-files", "-z", "--others", "--modified", files=store).split("\0")
        changed = [path for path in listed if path and not _NOT_KEPT.match(path)]
        if not changed:
            return None
        removed = [path for path in changed if not (store / path).exists()]
        git("read-tree", "--empty")
        git("update-index", "--add", "--remove", "-z", "--stdin", stdin=_joined(changed), files=store)
        lines = [message, "", *(_REMOVED + path for path in removed)]
        return self._commit(git("write-tree").strip(), "\n".join(lines))

    def _folded(self, state: BranchState, unpushed: str | None = None) -> str:
        """The branch's tree with every pending change made. It is left in the index too."""
        git = self.remote.git
        entries = []
        for commit in filter(None, (*state.pending.values(), unpushed)):
            entries += git("ls-tree", "-r", "-z", commit).split("\0")[:-1]
            for line in git("cat-file", "commit", commit).splitlines():
                if line.startswith(_REMOVED):
                    entries.append(f"0 {'0' * len(commit)}\t{line.removeprefix(_REMOVED)}")
        git("read-tree", state.tip or "--empty")
        git("update-index", "-z", "--index-info", stdin=_joined(entries))
        return git("write-tree").strip()

    def _commit(self, tree: str, message: str, parent: str | None = None) -> str:
        parents = ["-p", parent] if parent else []
        return self.remote.git("commit-tree", tree, *parents, stdin=f"{message.strip()}\n").strip()


def _joined(entries: Sequence[str]) -> str:
    return "".join(f"{entry}\0" for entry in entries)
