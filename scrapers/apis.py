"""Each CI service's API, by the service's name."""

from .buildkite import BuildkiteApi
from .ci_api import CiApi
from .gitea import GiteaApi
from .github import GitHubApi
from .gitlab import GitLabApi

APIS: dict[str, type[CiApi]] = {
    "github": GitHubApi,
    "buildkite": BuildkiteApi,
    "gitlab": GitLabApi,
    "gitea": GiteaApi,
}
