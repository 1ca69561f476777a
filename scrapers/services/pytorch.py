"""PyTorch's public buckets, which hold its GitHub jobs' logs and artifacts and need no token."""

import re
from collections.abc import Iterator, Sequence

from ..artifacts import Artifact, RunJob, Upload, matches
from ..endpoints import Server
from ..service import END, JOB_ID, REPO
from ..shards import PYTORCH_REPO


class LogBucket(Server):
    title = "the log bucket"
    url_variable = "LOGSCAN_LOG_URL"
    default_url = "https://ossci-raw-job-status.s3.amazonaws.com"

    def log_url_pattern(self) -> str:
        """The group `repo` is empty for pytorch/pytorch."""
        buckets = r"https?://ossci-raw-job-status\.s3[\w.-]*\.amazonaws\.com"
        if mirror := self.configured_url():
            buckets += "|" + re.escape(mirror)
        return rf"^(?:{buckets})/log/(?:{REPO}/)?{JOB_ID}{END}"

    def log_path(self, repo: str | None, job_id: str | None) -> str:
        return f"/log/{job_id}" if repo == PYTORCH_REPO else f"/log/{repo}/{job_id}"

    def holds(self, url: str) -> bool:
        return url.startswith((f"{self.default_url}/log/", f"{self.url()}/log/"))


class ArtifactBucket(Server):
    title = "PyTorch's artifact bucket"
    url_variable = "LOGSCAN_ARTIFACT_URL"
    default_url = "https://gha-artifacts.s3.amazonaws.com"

    def file_names(self, job_name: str, job_id: str) -> list[str]:
        """The archives of results that a test job uploads. Built from its name, so nothing is listed."""
        test = re.search(r"([\w-]+) \(([\w.-]+), (\d+), (\d+), ([\w.-]+)[,)]", job_name, re.ASCII)
        if test is None:
            return []
        return [f"{kind}-{'-'.join(test.groups())}_{job_id}.zip" for kind in ("test-reports", "test-jsons")]

    def file_path(self, run_id: str, attempt: int, name: str) -> str:
        return f"/{PYTORCH_REPO}/{run_id}/{attempt}/artifact/{name}"

    def artifacts_of(self, run_job: RunJob, glob: str, uploads: Sequence[Upload]) -> Iterator[Artifact]:
        """PyTorch uploads to its bucket, and only if that fails to GitHub, with the attempt in the name."""
        job, (glob, _, members) = run_job.job, glob.partition("/")
        on_github = {re.sub(r"-runattempt\d+", "", u.name) for u in uploads if matches(u.name, glob)}
        for name in self.file_names(job.name or "", job.job_id or ""):
            if matches(name, glob) and name not in on_github:
                path = self.file_path(job.run_id or "", run_job.attempt, name)
                yield Artifact(
                    job=job, name=name, key=name, path=path, in_bucket=True, members=members or "*"
                )


LOG_BUCKET, ARTIFACT_BUCKET = LogBucket(), ArtifactBucket()
