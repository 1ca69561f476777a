"""Each service's URL, token and page addresses. Nothing here uses the network."""

from ...core.errors import LogscanError
from .base import Service
from .buildkite import Buildkite
from .gitea import Gitea
from .github import GitHub
from .gitlab import GitLab

GITHUB, BUILDKITE, GITLAB, GITEA = GitHub(), Buildkite(), GitLab(), Gitea()
SERVICES: dict[str, Service] = {service.name: service for service in (GITHUB, BUILDKITE, GITLAB, GITEA)}


def service_named(name: str | None) -> Service:
    """The service that --service means. Without it: GitHub, or the Gitea that GITHUB_API_URL names."""
    name = (name or GITHUB.name).lower()
    if name == "forgejo" or (name == GITHUB.name and GITEA.replaces_github()):
        return GITEA
    if name not in SERVICES:
        raise LogscanError(f"unknown service {name!r}. Choose from: {', '.join(SERVICES)}, forgejo.")
    return SERVICES[name]
