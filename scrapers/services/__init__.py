"""The CI services, one module each. Importing them loads no HTTP library."""

from ...core.errors import LogscanError
from ..service import Service
from .buildkite import Buildkite
from .gitea import Gitea
from .github import GitHub
from .gitlab import GitLab

GITHUB, GITLAB, GITEA = GitHub(), GitLab(), Gitea()
SERVICES: dict[str, Service] = {service.name: service for service in (GITHUB, Buildkite(), GITLAB, GITEA)}


def service_named(name: str | None) -> Service:
    """The service that --service means. Without it: GitHub, or the Gitea that GITHUB_API_URL names."""
    name = (name or GITHUB.name).lower()
    if name == GITHUB.name and GITEA.replaces_github():
        return GITEA
    named = {alias: service for service in SERVICES.values() for alias in (service.name, *service.aliases)}
    if name not in named:
        raise LogscanError(f"unknown service {name!r}. Choose from: {', '.join(named)}.")
    return named[name]
