"""Copies a project's benchmark job into one that runs the Action."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any

from .matrix import MatrixJob, leaves
from .workflows import BenchmarkJob

Yaml = dict[str, Any]

_COPIED = ("runs-on", "container", "services", "timeout-minutes")
_NOT_FROM_A_FORK = "github.event.pull_request.head.repo.full_name == github.repository"
_HOSTED_RUNNER = re.compile(r"(?i)^\W*(?:ubuntu|macos|windows)-(?:latest|slim|[\d.]+)(?:-arm|-intel)?\W*$")
_NAME_IN_MATRIX = "logscan-job"
# What a job gets where its workflow states no permissions, and what the copy gets for `read-all`.
_DEFAULT_PERMISSIONS = {"contents": "read", "packages": "read"}
_USES_THE_REMOTE = re.compile(r"\bgit (?:-[cC] \S+ )*(?:fetch|pull|push|clone|ls-remote|submodule|lfs)\b")
_INPUT = r"(?<![\w.-])(?:github\.event\.)?inputs\.([\w-]+)"
_AUTOMATIC_EVENTS = {"push", "schedule", "pull_request"}


def checkout() -> Yaml:
    return {"uses": "actions/checkout@v5", "with": {"persist-credentials": False}}


def copy_jobs(found: BenchmarkJob, key: str, action: str, query: str | None, is_alone: bool) -> Yaml:
    """The gate under `key`, after the jobs that it needs. `is_alone`: the project has no other benchmark."""
    pull_request = "github.event_name == 'pull_request'" if _open_to_forks(found) else _NOT_FROM_A_FORK
    events = pull_request if query else f"{pull_request} || github.event_name == 'push'"
    keys = {job_id: f"{key}-{job_id}" for job_id in _all_needed(found, found.id)}
    jobs = {}
    for job_id, copy_key in keys.items():
        job = found.workflow["jobs"][job_id]
        # A job that calls another workflow has no steps, and takes no `env` or `defaults`.
        own = _surroundings(found, job) | {"steps": _safe_steps(job["steps"])} if "steps" in job else {}
        rest = {name: value for name, value in job.items() if name not in ("if", "needs", "concurrency")}
        jobs[copy_key] = {"if": events, "needs": [keys[n] for n in _needed(found, job_id)], **rest, **own}
    gate = _gate_job(found, key, action, query, is_alone)
    jobs[key] = {"if": events, "needs": [keys[n] for n in _needed(found, found.id)], **gate}

    def rewrite(text: str) -> str:
        text = re.sub(r"\bneeds\.([\w-]+)\.", lambda one: f"needs.{keys.get(one[1], one[1])}.", text)
        return _without_inputs(text, found)

    return {name: _map_text(_stated(job), rewrite) for name, job in jobs.items()}


def cautions(found: BenchmarkJob) -> Iterator[str]:
    """Where the job's copy may not work as it is, or does more or less than the job did."""
    job = found.job
    if needed := _all_needed(found, found.id):
        yield f"uses the output of {', '.join(needed)}, which is copied too. See that this publishes nothing."
    if any(_is_on_windows(found, one) for one in found.matrix or [MatrixJob({}, {})]):
        remedy = "Its copy leaves those jobs out" if _gated_jobs(found) else "Remove its copy"
        yield f"runs on Windows, where the Action does not. {remedy}."
    if (shell := found.setting("shell")) not in (None, "bash", "sh") and "{0}" not in shell:
        yield f"is written for {shell}, and the Action runs bash. Give its copy the input `shell`."
    if found.wrapper:
        yield f"runs its benchmark in {found.wrapper}. Its copy runs it directly: add any set-up."
    if found.wrapper and "codspeed" in command_of(found):
        yield "measures with CodSpeed, whose output logscan does not read. Use pytest-benchmark in its copy."
    if found.has_later_benchmarks and not found.results:
        yield "may run benchmarks in later steps too. Its copy checks the first: add the others to its `run`."
    if _USES_THE_REMOTE.search(found.command):
        yield "uses git's remote in its benchmark, which gets no token. If private, fetch in an earlier step."
    if environment := _environment(job):
        yield f"uses the environment {environment}. See that its protection rules let pull requests in."
    if not _open_to_forks(found):
        yield "may use your own runner or an environment, so its copy skips pull requests from forks."


def _gate_job(found: BenchmarkJob, key: str, action: str, query: str | None, is_alone: bool) -> Yaml:
    job, step, shell = found.job, found.job["steps"][found.step], found.setting("shell")
    strategy, name = _strategy_and_name(found, key, bool(query))
    inputs = {
        "run": command_of(found),
        "shell": found.command and "{0}" in str(shell) and shell,
        "results": found.results,
        "job": None if is_alone and not (strategy or query) else name,
        "query": query,
    }
    earlier = _safe_steps(job["steps"][: found.step])
    if not any(map(_checks_out_the_project, earlier)):
        earlier.insert(0, checkout())  # for logscan.toml
    # Only a condition on the matrix is kept: one on the branch or the event would switch the gate off.
    condition = step.get("if") if re.search(r"\b(?:matrix|runner)\.", str(step.get("if"))) else None
    gate = {"if": condition, "uses": action, "env": step.get("env"), "with": _stated(inputs)}
    surroundings = _surroundings(found, job)
    # A job that fetches its history only reads the store, which the nightly job pushes.
    of_action = {"actions": "read", "contents": "read"} if query else {"contents": "write"}
    surroundings["permissions"] |= of_action | {"pull-requests": "write"}
    return {
        "name": _NAME_IN_MATRIX in name and f"logscan {name}",
        **{field: job.get(field) for field in _COPIED},
        "strategy": strategy,
        **surroundings,
        "steps": [*earlier, _stated(gate)],
    }


def command_of(found: BenchmarkJob) -> str:
    command, folder = found.command, found.setting("working-directory")
    if found.wrapper:  # outside CodSpeed's runner, its builds measure nothing
        command = command.replace("cargo codspeed run", "cargo bench")
    if command and folder:
        return f"cd {folder if '${{' in folder else shlex.quote(folder)}\n{command}"
    return command


def _strategy_and_name(found: BenchmarkJob, key: str, fetched: bool) -> tuple[Any, str]:
    """The copy's strategy, and the name of each job's history: GitHub's if it is fetched, else our own."""
    strategy, base = found.job.get("strategy"), found.name if fetched else key
    if isinstance(strategy, dict):
        strategy = strategy | {"fail-fast": False}  # one job's finding must not cancel the others
    if found.matrix is None:
        return strategy, f"{base} (${{{{ toJSON(matrix) }}}})"
    jobs = _gated_jobs(found) or found.matrix
    names = [one.name(base) for one in jobs]
    if len({name.lower() for name in names}) < len(names):  # only our own names can clash
        names = [f"{key} {json.dumps(one.values)}" for one in jobs]
    paths = dict.fromkeys(path for one in jobs for path, _ in leaves(one.in_name))
    shown = ", ".join(f"${{{{ {path} }}}}" for path in paths)
    template = f"{base} ({shown})" if shown and "${{" not in base else base
    if not strategy or (jobs == found.matrix and [one.fill(template) for one in jobs] == names):
        return strategy, template
    # No expression drops empty values or cuts a name as GitHub does, so each job states its own.
    rows = [one.values | {_NAME_IN_MATRIX: name} for one, name in zip(jobs, names, strict=True)]
    return strategy | {"matrix": {"include": rows}}, f"${{{{ matrix.{_NAME_IN_MATRIX} }}}}"


def _gated_jobs(found: BenchmarkJob) -> list[MatrixJob]:
    return [one for one in found.matrix or () if not _is_on_windows(found, one)]


def _is_on_windows(found: BenchmarkJob, one: MatrixJob) -> bool:
    return "windows" in re.sub(r"\$\{\{.*?\}\}", "", one.fill(json.dumps(found.job.get("runs-on")))).lower()


def _open_to_forks(found: BenchmarkJob) -> bool:
    """Whether a fork's code may run in the copy: on GitHub's machines, or where the job ran it already."""
    job = found.job
    types = (found.events.get("pull_request") or {}).get("types", ["opened"])
    if "pull_request" in found.events and "opened" in types and not (job.get("if") or job.get("needs")):
        return True
    runners = (one.fill(str(job.get("runs-on"))) for one in found.matrix or [MatrixJob({}, {})])
    return all(map(_HOSTED_RUNNER.search, runners)) and not _environment(job)


def _surroundings(found: BenchmarkJob, job: Yaml) -> Yaml:
    """What the job's steps run with, including what the job inherits from its workflow."""
    workflow = found.workflow
    permissions = job.get("permissions", workflow.get("permissions"))
    if not isinstance(permissions, dict):
        writes = {"id-token": "write", "packages": "write"} if permissions == "write-all" else {}
        permissions = _DEFAULT_PERMISSIONS | writes
    defaults = [(one.get("defaults") or {}).get("run") or {} for one in (workflow, job)]
    return {
        "environment": _environment(job),
        "permissions": dict(permissions),
        "env": {**(workflow.get("env") or {}), **(job.get("env") or {})},
        "defaults": any(defaults) and {"run": defaults[0] | defaults[1]},
    }


def _environment(job: Yaml) -> str | None:
    """Its name alone, since its `url` may come from a step that is not copied."""
    stated = job.get("environment")
    name = stated.get("name") if isinstance(stated, dict) else stated
    # That one serves a later step that publishes the results, and admits the default branch only.
    return None if name == "github-pages" else name


def _safe_steps(steps: list[Yaml]) -> list[Yaml]:
    """The steps, changed to check out the pull request and to leave no token where its code can read it."""
    copies, token = [], "${{ github.token }}"
    for step in steps:
        if str(step.get("uses")).startswith("actions/checkout@"):
            inputs = dict(step.get("with") or {})
            token = inputs.get("token", token)
            if _checks_out_the_project(step):
                inputs.pop("ref", None)  # a gate that measured a fixed branch would always pass
            step = step | {"with": inputs | {"persist-credentials": False}}
        elif _USES_THE_REMOTE.search(str(step.get("run"))):
            step = step | {"env": _git_login(token) | (step.get("env") or {})}
        copies.append(step)
    return copies


def _git_login(token: str) -> Yaml:
    """Variables that give git the token for one step."""
    return {
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": "credential.${{ github.server_url }}.helper",
        "GIT_CONFIG_VALUE_0": '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f',
        "GIT_TOKEN": token,
    }


def _checks_out_the_project(step: Yaml) -> bool:
    inputs = step.get("with") or {}
    is_own = "github." in str(inputs.get("repository", "github.repository"))
    return str(step.get("uses")).startswith("actions/checkout@") and is_own and inputs.get("path", ".") == "."


def _needed(found: BenchmarkJob, job_id: str) -> list[str]:
    """The jobs whose outputs or artifacts this one uses. It only waits for its other `needs`."""
    jobs = found.workflow["jobs"]
    job = {name: value for name, value in jobs[job_id].items() if name != "if"}
    if job_id == found.id:
        job["steps"] = job["steps"][: found.step + 1]
    text, listed = json.dumps(job), job.get("needs") or []

    def is_used(other: str) -> bool:
        may_upload = "uses" in jobs[other] or "upload-artifact" in json.dumps(jobs[other])
        return f"needs.{other}." in text or ("download-artifact" in text and may_upload)

    return [one for one in ([listed] if isinstance(listed, str) else listed) if one in jobs and is_used(one)]


def _all_needed(found: BenchmarkJob, job_id: str) -> list[str]:
    """Directly or through others, the earliest first."""
    needed = [job_id]
    for one in needed:
        needed += [other for other in _needed(found, one) if other not in needed]
    return needed[:0:-1]


def _input_values(found: BenchmarkJob) -> Yaml:
    """The defaults of the workflow's inputs. Where it starts by itself, they are empty in its history."""
    declared = {
        name: one or {}
        for event in ("workflow_dispatch", "workflow_call")
        for name, one in ((found.events.get(event) or {}).get("inputs") or {}).items()
    }
    if found.events.keys() & _AUTOMATIC_EVENTS:
        return dict.fromkeys(declared, "")
    return {name: one.get("default", None if one.get("required") else "") for name, one in declared.items()}


def missing_inputs(found: BenchmarkJob) -> list[str]:
    """The inputs that the job reads and that have no default. A copy could not run without them."""
    used = re.findall(_INPUT, json.dumps([found.job, found.workflow.get("env")]))
    return [name for name, value in _input_values(found).items() if value is None and name in used]


def _without_inputs(text: str, found: BenchmarkJob) -> str:
    """A pull request has no inputs, so each expression gets their values in place of their names."""
    values = _input_values(found)

    def literal(used: re.Match[str]) -> str:
        value = values.get(used[1], "")
        # `github.event.inputs` holds every value as text.
        if not isinstance(value, str) and not used[0].startswith("github."):
            return json.dumps(value)
        return "'{}'".format(value.replace("'", "''") if isinstance(value, str) else json.dumps(value))

    return re.sub(r"(?s)\$\{\{.*?\}\}", lambda expression: re.sub(_INPUT, literal, expression[0]), text)


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        # An `if` is an expression even without the braces.
        if isinstance(bare := value.get("if"), str) and "${{" not in bare and re.search(_INPUT, bare):
            value = value | {"if": f"${{{{ {bare.strip()} }}}}"}
        return {name: _map_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _stated(values: Yaml) -> Yaml:
    return {key: value for key, value in values.items() if value}
