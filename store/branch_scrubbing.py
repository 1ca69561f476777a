"""Masks the secrets in every commit of a store's git branch, and in its pending refs."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..core.errors import IncompleteError, LogscanError
from ..core.progress import Progress
from .branch import GitError, Remote, StoreBranch
from .migrations.old_receipts import receipt_of_any_format
from .scrubbing import Leaks, cleaned, digest_in

# How `git fast-export --no-data` says that a commit sets a file to a blob, or deletes one.
_SET = re.compile(r"^M 100(?:644|755) ([0-9a-f]{40,}) (.+)$", re.MULTILINE)
_DELETED = re.compile(r"^D (archive/.+)$", re.MULTILINE)
_File = tuple[str, str]  # its blob and its name


@dataclass(frozen=True)
class CleanBranch:
    leaks: Leaks
    old_tips: dict[str, str]  # of the refs that were rewritten


def clean_locally(branch: StoreBranch, scratch: Path, progress: Progress) -> CleanBranch:
    """Fetches the history and rewrites that copy. Each commit keeps its message, author and date."""
    git, state = branch.remote.git, branch.fetch(history=True)
    tips = ({branch.ref: state.tip} if state.tip else {}) | state.pending
    if not tips:
        raise LogscanError(f"the repository has no branch {branch.name}. Name the Action's store-branch.")
    if state.tip and not git("ls-tree", state.tip, "logscan-store.json"):
        raise LogscanError(f"the branch {branch.name} holds no store, so it was left as it is.")
    history = git("fast-export", "--no-data", *tips)
    leaks, clean = _clean_files(branch.remote, sorted(set(_SET.findall(history))), scratch, progress)
    if not clean:
        return CleanBranch(leaks, {})
    renamed = {old[1]: new[1] for old, new in clean.items()}
    history = _SET.sub(lambda m: "M 100644 {} {}".format(*clean.get((m[1], m[2]), m.groups())), history)
    history = _DELETED.sub(lambda m: f"D {renamed.get(m[1], m[1])}", history)
    git("fast-import", "--quiet", "--force", stdin=history)
    return CleanBranch(leaks, {ref: old for ref, old in tips.items() if git("rev-parse", ref).strip() != old})


def push_clean(branch: StoreBranch, clean: CleanBranch) -> None:
    """Replaces the server's refs, all or none, unless a job has moved one since they were fetched."""
    if not clean.old_tips:
        return
    leases = (f"--force-with-lease={ref}:{old}" for ref, old in clean.old_tips.items())
    try:
        branch.remote.git("push", "--atomic", *leases, "origin", *clean.old_tips)
    except GitError as error:
        raise IncompleteError(
            f"the branch {branch.name} still holds its secrets. If a job has just added to it, run this "
            f"again. If it is protected, allow a force push. Git said:\n{error}"
        ) from None


def _clean_files(
    remote: Remote, files: list[_File], scratch: Path, progress: Progress
) -> tuple[Leaks, dict[_File, _File]]:
    """The leaks, and the file that replaces each one with a secret."""
    # Every version of every file at once, each under its blob's id.
    scratch.mkdir()
    remote.git("update-index", "--index-info", stdin="".join(f"100644 {b}\t{b}\n" for b, _ in files))
    remote.git("checkout-index", "--all", files=scratch)
    jobs: dict[str, list[str]] = defaultdict(list)
    for blob, name in files:
        if name.startswith("archive/") and name.endswith(".json"):
            with suppress(LogscanError):
                receipt = receipt_of_any_format((scratch / blob).read_bytes(), PurePosixPath(name).name)
                # The branch has no tables to name a file's jobs, so one without an id goes by its name.
                label = receipt.job.job_id or PurePosixPath(receipt.name).name
                jobs[digest_in(name)] = sorted({*jobs[digest_in(name)], label})
    leaks, replacements = Leaks(), {}
    for done, (blob, name) in enumerate(files, 1):
        try:
            clean = cleaned(name, scratch / blob)
        except LogscanError:
            leaks.unreadable.append(name)
            continue
        if clean:
            leaks.add(name, clean.secrets, jobs)
            (draft := scratch.absolute() / "clean").write_bytes(clean.content)
            replacements[blob, name] = remote.git("hash-object", "-w", str(draft)).strip(), clean.name
        progress("Searching", done, len(files))
    return leaks, replacements
