"""Gitea, and its fork Forgejo."""

from .base import END, JOB_ID, REPO, Service, first_token, setting
from .github import GitHub


class Gitea(Service):
    name, title = "gitea", "Gitea"
    public_host = "gitea.com"
    url_variable = "LOGSCAN_GITEA_URL"
    default_url = "https://gitea.com"
    api_path = "/api/v1"
    token_variables = ("GITEA_TOKEN", "FORGEJO_TOKEN")
    token_advice = "set GITEA_TOKEN to a token of the repository's owner, with read:repository"
    has_workflows = True

    def replaces_github(self) -> bool:
        """Its own workflows set GitHub's variables to it."""
        return self._github_url().endswith(self.api_path)

    def configured_url(self) -> str:
        return super().configured_url() or (self._github_url() if self.replaces_github() else "")

    def token(self) -> str | None:
        same_server = self.url() == self._github_url()
        return first_token(*self.token_variables, *(GitHub.token_variables if same_server else ()))

    def job_url_patterns(self) -> list[str]:
        # A job's page is numbered by its place in the run, so only the API's URL holds the id.
        return [rf"{self.host_pattern()}/api/v1/repos/{REPO}/actions/jobs/{JOB_ID}(?:/logs)?{END}"]

    def job_url(self, repo: str, job_id: str) -> str:
        return f"{self.url()}/repos/{repo}/actions/jobs/{job_id}/logs"

    def _github_url(self) -> str:
        return setting(GitHub.url_variable).rstrip("/")
