"""Every test gets an empty store, no credentials, and no way to reach anything but loopback."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test, settings

TESTS = Path(__file__).parent
GUARD = TESTS / "guard"
# Port 9 (discard) is closed, so a test that forgets to name its server fails at once.
NOWHERE = "http://127.0.0.1:9"
SERVICE_URLS = (
    "GITHUB_API_URL",
    "LOGSCAN_LOG_URL",
    "LOGSCAN_BUILDKITE_URL",
    "LOGSCAN_GITLAB_URL",
    "LOGSCAN_GITEA_URL",
    "LOGSCAN_ARTIFACT_URL",
    "LOGSCAN_PACKAGE_INDEX",
    "LOGSCAN_NIGHTLY_INDEX",
    "LOGSCAN_TORCH_INDEX",
    "LOGSCAN_TORCH_REMOTE",
    "LOGSCAN_TORCHBENCH_REMOTE",
)

runpy.run_path(str(GUARD / "sitecustomize.py"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="Leave out property tests, and tests that are marked slow, start a process or read the samples.",
    )


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        marked = item.get_closest_marker("slow") or is_hypothesis_test(item.obj)
        return marked or {"cli", "browser", "samples"} & set(item.fixturenames)

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]


@pytest.fixture(scope="session", autouse=True)
def no_processes_when_quick(pytestconfig):
    """Servers, git and workers are the slow part, and no fixture's name shows them all."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("quick"):
            patch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.skip("it starts a process"))
        yield


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("GH_", "GITHUB_", "GITLAB_", "BUILDKITE_", "GITEA_", "FORGEJO_", "CI_", "LOGSCAN_")
            ) or (name.lower().endswith("_proxy")):
                patch.delenv(name)
        for name in SERVICE_URLS:
            patch.setenv(name, NOWHERE)
        patch.setenv("LOGSCAN_STORE", str(tmp_path_factory.mktemp("default") / "store"))
        patch.setenv("LOGSCAN_ENVIRONMENTS", str(tmp_path_factory.mktemp("environments")))
        patch.setenv("GH_CONFIG_DIR", str(tmp_path_factory.mktemp("gh")))
        patch.setenv("PYTHONPATH", str(GUARD))
        patch.setenv("COLUMNS", "80")
        # The suite starts the command hundreds of times.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
        yield


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, sealed_environment):
    """The test's own store. The test also runs in its own folder."""
    monkeypatch.setenv("LOGSCAN_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "store"


class Command:
    """Runs the installed `logscan`, and checks its exit code unless `code` is None."""

    def __call__(self, *args, code=0, stdin="", env=None, timeout=600):
        done = subprocess.run(
            ["logscan", *map(str, args)],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=timeout,
        )
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)


@pytest.fixture(scope="session")
def cli():
    return Command()


@pytest.fixture(scope="module")
def browser():
    """It is closed after each module, since Playwright's event loop would disturb other tests."""
    from report_page import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def gitea_server(sealed_environment):
    from real_gitea import running_gitea

    with running_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server, monkeypatch):
    """A new repository on a real Gitea, at which logscan is pointed."""
    for name, value in gitea_server.environment.items():
        monkeypatch.setenv(name, value)
    return gitea_server.new_repo()


@pytest.fixture(scope="session")
def samples():
    """Real logs and series that belong to others, kept in a folder beside the checkout."""
    folder = TESTS.parent.parent / "shared"
    if not (folder / "logs").is_dir():
        pytest.skip("the third-party samples are not beside this checkout")
    return folder
