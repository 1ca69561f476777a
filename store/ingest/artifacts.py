"""A job's result files: those files of its artifacts that hold results. The rest is not kept."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import xxhash

from ...core.errors import LogscanError
from ...core.labels import storable
from ...core.masking import masked
from ...parsers.patterns import RunawayPatternError
from ...scrapers.artifacts import Artifact, matches
from ...scrapers.download import Downloader, NoLogError
from ...scrapers.local_files import Document, Unreadable, documents
from ..archive import Receipt, find_content, masked_receipt, receipt_path
from ..folder import Store
from ..segments import among
from .parser_set import ParserSet
from .pipeline import Arrival, compressed
from .reading import read_download
from .summary import Gap, Handled


def missing_artifacts(
    store: Store, parsers: ParserSet, artifacts: Sequence[Artifact], handled: Handled
) -> list[Artifact]:
    """Those to download. The others are noted in `handled`."""
    wanted = {_key(artifact): artifact for artifact in artifacts}
    if not wanted:
        return []
    held = store.snapshot().read(
        "jobs", among("artifact", wanted), ["artifact", "digest", "receipt", "job_id"]
    )
    for (key,), files in held.group_by("artifact"):
        if all(_is_archived(store, *file) for file in files.select("digest", "receipt").unique().rows()):
            del wanted[key]
            for receipt, job_id in files.select("receipt", "job_id").rows():
                handled.keep(receipt, job_id)
    missing = []
    for artifact in wanted.values():
        if _empty_mark(store, parsers, artifact).exists():
            handled.empty.append(_no_results(artifact))
        else:
            missing.append(artifact)
    return missing


def note_empty(store: Store, parsers: ParserSet, artifact: Artifact, handled: Handled) -> None:
    """It is not downloaded again until a format or a pattern changes."""
    handled.empty.append(_no_results(artifact))
    mark = _empty_mark(store, parsers, artifact)
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def fetch_artifact(downloader: Downloader, parsers: ParserSet, artifact: Artifact) -> list[Arrival] | Gap:
    """Its files that hold results; a gap if it has none and something could not be read."""
    with TemporaryDirectory() as scratch:
        download = Path(scratch, "download")
        try:
            with download.open("w+b") as file:
                downloader.download_artifact(artifact, file)
        except NoLogError as error:
            return Gap(artifact.job.job_id, error.reason, retry=error.retry, too_large=error.too_large)
        arrivals, problems = [], []
        for document in documents([download], Path(scratch, "unpacked")):
            member = document.name.removeprefix(str(download))
            if member and not matches(member[1:], artifact.members):
                continue
            name = masked(storable(artifact.name + member))
            try:
                arrival = _read_file(parsers, artifact, document, name)
            except RunawayPatternError:
                raise
            except LogscanError as error:
                problems.append(f"{name}: {error}")
                continue
            if arrival.content:
                arrivals.append(arrival)
            else:
                problems += [f"{name}: {warning}" for warning in arrival.reading.parsed.warnings[:1]]
    if problems and not arrivals:
        return Gap(artifact.job.job_id, f"the artifact {problems[0]}")
    if problems:
        arrivals[0].reading.parsed.warnings.extend(f"its artifact also has {one}" for one in problems[:5])
    return arrivals


def _read_file(parsers: ParserSet, artifact: Artifact, document: Document | Unreadable, name: str) -> Arrival:
    if isinstance(document, Unreadable):
        raise LogscanError(document.reason)
    with document.path.open("rb") as stream:
        reading = read_download(stream, parsers.patterns, name=name)
    receipt = Receipt(
        digest=reading.digest,
        origin="artifact",
        name=name,
        job=artifact.job,
        artifact=_key(artifact),
        stored_at=datetime.now(UTC),
    )
    is_kept = reading.has_results or reading.refusal
    return Arrival(
        masked_receipt(receipt), reading, compressed(document.path.read_bytes()) if is_kept else None
    )


def _key(artifact: Artifact) -> str:
    job = artifact.job
    return storable(
        f"{job.service}/{(job.repo or '').lower()}/{job.job_id}/{artifact.key}/{artifact.members}"
    )


def _is_archived(store: Store, digest: str, receipt: str) -> bool:
    return bool(find_content(store.archive, digest)) and receipt_path(store.archive, digest, receipt).exists()


def _empty_mark(store: Store, parsers: ParserSet, artifact: Artifact) -> Path:
    return (
        store.cache
        / "empty-artifacts"
        / xxhash.xxh3_128_hexdigest((parsers.version + _key(artifact)).encode())
    )


def _no_results(artifact: Artifact) -> Gap:
    return Gap(artifact.job.job_id, f"the artifact {artifact.name} holds no results that logscan can read")
