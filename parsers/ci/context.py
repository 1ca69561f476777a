"""What a log says about its job: commit, branch, runner, GPU, driver and package versions."""

import re

from ...core.records import VLLM_REPO, VLLM_RUNNER_REPO
from ...scrapers.shards import PYTORCH_REPO
from ..envelope import Line
from ..format import Format, opening

_VARIABLES = {
    "SHA1": "commit",
    "BRANCH": "branch",
    "TEST_CONFIG": "test_config",
    "GITHUB_REPOSITORY": "repo",
    "GITHUB_RUN_ID": "run_id",
    "JOB_NAME": "name",
}
_FORMS = {"commit": r"[0-9a-f]{40}", "repo": r"[\w.-]+/[\w.-]+", "run_id": r"\d+"}
_SHARDED_JOB = re.compile(r"\(([\w.-]+), \d+, \d+, ([\w.-]+)[,)]")
_WHEEL = r"(torch\w*)-(\d[\w.+]*)-\S+\.whl"


class Context(Format):
    name, version = "ci-context", 3
    is_pasted = True

    _runner_starts = 0
    _git_log_line = 0
    _checked_out: str | None = None
    _repos: tuple[str, ...] = ()  # in the order of their checkouts

    def _state(self, fact: str, value: object) -> None:
        if value:
            self.scan.facts.setdefault(fact, value)

    def _start(self, line: Line, service: str) -> None:
        self._state("service", service)
        self._state("time", line.time)

    @opening(r"Current runner version: .*", starts=["Current runner"])
    def github_start(self, line: Line) -> None:
        self._start(line, "github")
        self._runner_starts += 1
        if self._runner_starts == 2:
            self.scan.warnings.append(
                f"line {line.number}: another job's log starts here, but a file counts as one job, "
                "and its repeats as one point. Give each log as a file of its own."
            )

    @opening(r"Running with gitlab-runner .*")
    def gitlab_start(self, line: Line) -> None:
        self._start(line, "gitlab")

    @opening(r"~~~ (?:Bootstrapping|Preparing|Running) .*", starts=["~~~ "])
    def buildkite_start(self, line: Line) -> None:
        self._start(line, "buildkite")

    @opening(r"Runner name: '(.+)'", starts=["Runner name"])
    def runner(self, line: Line, name: str) -> None:
        self._start(line, "github")
        self._state("runner", name)

    @opening(r"Complete job name: (.+)")
    def job_name(self, line: Line, name: str) -> None:
        self._start(line, "github")
        self._state("name", name)

    @opening(r"instance-type: ([\w.-]+)")
    def instance_type(self, line: Line, name: str) -> None:
        self._state("runner_type", name)

    @opening(
        rf"  ({'|'.join(_VARIABLES)}): (\S.*)|({'|'.join(_VARIABLES)})=(\S+)",
        has=[f"  {name}: " for name in _VARIABLES],
        starts=["SHA1=", "BRANCH=", "TEST_CONFIG="],
    )
    def variable(self, line: Line, *shown_or_dumped: str | None) -> None:
        name, value = filter(None, shown_or_dumped)
        fact = _VARIABLES[name]
        if re.fullmatch(_FORMS.get(fact, ".+"), value):
            self._state(fact, value)
        if name.startswith("GITHUB_"):
            self._state("service", "github")

    @opening(
        r"(?:  )?(BUILD_ENVIRONMENT|PR_NUMBER)(?:: |=)([\w.+-]+)",
        has=["BUILD_ENVIRONMENT", "PR_NUMBER"],
    )
    def build(self, line: Line, name: str, value: str) -> None:
        name = "pull_request" if name == "PR_NUMBER" else "build_environment"
        if name not in self.scan.target.job.context:  # every step repeats it
            self.state(context={name: value})

    @opening(r"  JOB_ID: (\d{1,19})", starts=["  JOB_ID"])
    def job_id(self, line: Line, job_id: str) -> None:
        self._state("job_id", job_id)

    @opening(r"Syncing repository: (\S+)", starts=["Syncing repository"])
    def checkout(self, line: Line, repo: str) -> None:
        self._repos += (repo,)
        if self._repos == (VLLM_RUNNER_REPO, VLLM_REPO):  # the second is the one that is measured
            self._checked_out = None

    @opening(r"  HEAD_SHA: ([0-9a-f]{40})", starts=["  HEAD_SHA"])
    def measured_commit(self, line: Line, commit: str) -> None:
        """Those jobs go back from vLLM's newest commit to one that has an image."""
        if self._repos[:2] == (VLLM_RUNNER_REPO, VLLM_REPO):
            self._state("commit", commit)

    @opening(r"\[command\].* log -1 --format='?%H'?", ends=["%H'", "=%H"])
    def git_log(self, line: Line) -> None:
        if not self._checked_out:
            self._git_log_line = line.number
            self.scan.intercept = self._hash

    def _hash(self, line: Line) -> bool:
        found = re.fullmatch(r"'?([0-9a-f]{40})'?", line.text)
        if found:
            self._checked_out = found[1]
        if found or line.number > self._git_log_line + 3:
            self.scan.intercept = None
        return bool(found)

    def finish(self) -> None:
        # SHA1 comes first: it names the commit under test, whatever else was checked out.
        self._state("commit", self._checked_out)
        facts = self.scan.facts
        # Other projects' matrices can look like PyTorch's shards.
        job = _SHARDED_JOB.search(facts.get("name", ""))
        if job and (facts.get("repo", "").lower() == PYTORCH_REPO or facts.get("test_config") == job[1]):
            facts["runner_type"] = job[2]

    @opening(r"\| NVIDIA-SMI \S+ +Driver Version: ([\d.]+) .*", starts=["| NVIDIA-SMI"])
    def driver(self, line: Line, version: str) -> None:
        self._state("driver", version)

    @opening(
        r"\| {2,3}\d{1,2}  (\w[^|]{0,40}?) ++(?:On|Off|TCC|WDDM) *+\| +[0-9A-Fa-f]+:.*", starts=["|   0  "]
    )
    def gpu_row(self, line: Line, name: str) -> None:
        self._state("gpu", name)

    @opening(
        r"(?:NVIDIA|Tesla) (?:[A-Z]+\d+[\w-]*+|GeForce|RTX)(?: [A-Z0-9]\w*+){0,3}",
        starts=["NVIDIA ", "Tesla "],
    )
    def gpu_name(self, line: Line) -> None:
        # nvidia-smi's table cuts long names short.
        if line.text.startswith(self.scan.facts.get("gpu", "").rstrip(".")):
            self.scan.facts["gpu"] = line.text

    @opening(r"Successfully installed (.+)", starts=["Successfully installed"])
    def installed(self, line: Line, packages: str) -> None:
        for package in packages.split():
            name, _, version = package.rpartition("-")
            if name and version[:1].isdigit():
                self.scan.add_package(name, version)

    @opening(
        rf"(?:Processing \S*|  inflating: |\++ echo )dist/{_WHEEL}.*", starts=["Processing "], ends=[".whl"]
    )
    def wheel(self, line: Line, name: str, version: str) -> None:
        self.scan.add_package(name, version)

    @opening(
        r"Requirement already satisfied: (torch\w*|triton|transformers|timm)[ <>=!~].*\(([\w.+]+)\)",
        has=[f"satisfied: {name}" for name in ("torch", "triton", "transformers", "timm")],
    )
    def satisfied(self, line: Line, name: str, version: str) -> None:
        self.scan.add_package(name, version)
