"""Buildkite."""

from ...core.errors import LogscanError
from .base import HOST, REPO, Service

_UUID = r"(?P<job_id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"


class Buildkite(Service):
    name, title = "buildkite", "Buildkite"
    public_host = "buildkite.com"
    url_variable = "LOGSCAN_BUILDKITE_URL"
    default_url = "https://api.buildkite.com"
    api_path = "/v2"
    token_variables = ("BUILDKITE_API_TOKEN", "BUILDKITE_TOKEN")
    token_advice = "set BUILDKITE_API_TOKEN to a token with read_builds, read_build_logs and read_artifacts"
    repo_example = "ORGANIZATION/PIPELINE"

    def job_url_patterns(self) -> list[str]:
        long_repo = r"(?P<repo>[\w.-]+/pipelines/[\w.-]+)"
        return [
            rf"{HOST}(?:/v2)?/organizations/{long_repo}/builds/[0-9]+/jobs/{_UUID}",
            rf"{HOST}/{REPO}/builds/[0-9]+\S*?(?:#|jid=|/jobs/){_UUID}",
        ]

    def job_url(self, repo: str, job_id: str) -> str:
        raise LogscanError(
            "Buildkite finds a job only within its build. Give the job's URL instead of an id."
        )

    def builds_path(self, repo: str | None) -> str:
        """The same below the API's URL and the web pages'."""
        organization, _, pipeline = (repo or "").partition("/")
        return f"/organizations/{organization}/pipelines/{pipeline}/builds"
