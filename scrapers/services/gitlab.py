"""GitLab, hosted or self-managed."""

from urllib.parse import quote

from .base import END, JOB_ID, NAME_PART, Service


class GitLab(Service):
    name, title = "gitlab", "GitLab"
    public_host = "gitlab.com"
    url_variable = "LOGSCAN_GITLAB_URL"
    default_url = "https://gitlab.com"
    api_path = "/api/v4"
    token_variables = ("GITLAB_TOKEN",)
    token_header = "PRIVATE-TOKEN"
    token_advice = "set GITLAB_TOKEN to a token with read_api"
    repo_pattern = f"{NAME_PART}(/{NAME_PART})*"
    repo_example = "GROUP/PROJECT"

    def job_url_patterns(self) -> list[str]:
        return [rf"{self.host_pattern()}/(?P<repo>[\w./-]+?)/-/jobs/{JOB_ID}(?:/raw)?{END}"]

    def job_url(self, repo: str, job_id: str) -> str:
        return f"{self.web_url()}/{repo}/-/jobs/{job_id}"

    def project_path(self, repo: str | None) -> str:
        return f"/projects/{quote(repo or '', safe='')}"
