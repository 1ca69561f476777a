"""GitHub and GitHub Enterprise Server."""

import subprocess
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import urlsplit

from .base import END, HOST, JOB_ID, REPO, Service, first_token, is_token
from .pytorch import LOG_BUCKET, PYTORCH_REPO

ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class GitHub(Service):
    name, title = "github", "GitHub"
    public_host = "github.com"
    url_variable = "GITHUB_API_URL"
    default_url = "https://api.github.com"
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    token_variables = ("GH_TOKEN", "GITHUB_TOKEN")
    token_advice = "set GH_TOKEN to a valid token, or run `gh auth login`"
    server_seconds_per_minute = 90
    has_workflows = True

    def token(self) -> str | None:
        """An Enterprise server's own variables come first, as in `gh`, and go to no other server."""
        host = urlsplit(self.web_url()).netloc.lower()
        enterprise = host != self.public_host and not host.endswith(".ghe.com")
        variables = (*(ENTERPRISE_TOKENS if enterprise else ()), *self.token_variables)
        return first_token(*variables) or _login_of_gh(host)

    def web_url(self) -> str:
        return super().web_url().removesuffix("/api/v3")

    def checked_repo(self, repo: str | None) -> str:
        return PYTORCH_REPO if repo is None or repo.lower() == PYTORCH_REPO else super().checked_repo(repo)

    def job_url_patterns(self) -> list[str]:
        return [
            LOG_BUCKET.log_url_pattern(),
            rf"{HOST}/{REPO}/actions/runs/[0-9]+/(?:attempts/[0-9]+/)?job/{JOB_ID}{END}",
            rf"^https?://github\.com/{REPO}/runs/{JOB_ID}{END}",
            rf"{HOST}(?:/api/v3)?/repos/{REPO}/actions/jobs/{JOB_ID}(?:/logs)?{END}",
            # A check run's id is its job's id.
            rf"{HOST}/{REPO}/(?:pull|commit)/\w+/checks/?\?(?:[^#\s]*&)?check_run_id={JOB_ID}(?:[&#].*)?$",
            rf"{HOST}/{REPO}/commit/[0-9a-f]+/checks/{JOB_ID}(?:/logs(?:/[0-9]+)?)?{END}",
        ]

    def job_url(self, repo: str, job_id: str) -> str:
        if repo == PYTORCH_REPO:
            return LOG_BUCKET.default_url + LOG_BUCKET.log_path(repo, job_id)
        return f"{self.web_url()}/{repo}/runs/{job_id}"


def _login_of_gh(host: str) -> str | None:
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    token = done.stdout.decode(errors="replace").strip()
    return token if is_token(token) else None
