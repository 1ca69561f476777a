"""The steps that set up a project's language, for a benchmark that no workflow runs yet."""

import re
from pathlib import Path
from typing import Any

from .workflow_yaml import comment

Step = dict[str, Any]


def setup_steps(root: Path, command: str) -> list[Step]:
    """For the languages that the command uses. For a script or `make`, for all that the project has."""
    in_project = {programs: steps for programs, steps in _steps_by_programs(root, command).items() if steps}
    words = set(re.findall(r"[a-z]+", command))
    used = [steps for programs, steps in in_project.items() if words & set(programs.split())]
    mark = comment("Install here whatever else the benchmark needs, and build it.")
    return [*(step for steps in used or in_project.values() for step in steps), mark]


def _steps_by_programs(root: Path, command: str) -> dict[str, list[Step]]:
    def when(files: str, *steps: Step) -> list[Step]:
        return list(steps) if any(any(root.glob(name)) for name in files.split()) else []

    def action(name: str, **inputs: str) -> Step:
        return {"uses": name, "with": {key.replace("_", "-"): value for key, value in inputs.items()}}

    pip = [
        *(["-r requirements.txt"] if (root / "requirements.txt").exists() else []),
        *(["."] if _is_python_package(root) else []),
        *(["pytest pytest-benchmark"] if "pytest" in command else []),
        *(tool for tool in ("asv", "pyperf", "tox", "nox") if re.search(rf"\b{tool}\b", command)),
    ]
    python = [action("actions/setup-python@v6", python_version="3.13")]
    python += [{"run": f"pip install {' '.join(pip)}"}] if pip else []
    uv = [{"uses": "astral-sh/setup-uv@v7"}, {"run": 'uv sync\necho "$PWD/.venv/bin" >> "$GITHUB_PATH"\n'}]
    node = action("actions/setup-node@v4", node_version="lts/*")
    return {
        "go": when("go.mod", action("actions/setup-go@v6", go_version_file="go.mod")),
        "cargo": when("Cargo.toml", {"run": "rustup update stable"}),
        "python pytest uv asv pyperf tox nox": when("uv.lock", *uv)
        or when("pyproject.toml requirements.txt *.py", *python),
        "node npm npx pnpm yarn": when("pnpm-lock.yaml", node, {"run": "corepack enable && pnpm install"})
        or when("yarn.lock", node, {"run": "corepack enable && yarn install"})
        or when("package.json", node, {"run": "npm install"}),
        "java mvn mvnw gradle gradlew": when(
            "pom.xml build.gradle*",
            action("actions/setup-java@v5", distribution="temurin", java_version="21"),
        ),
        "dotnet": when("*.sln *.slnx *.csproj", {"uses": "actions/setup-dotnet@v5"}),
    }


def _is_python_package(root: Path) -> bool:
    """A pyproject.toml may hold only the settings of tools, and then pip cannot install the folder."""
    project = root / "pyproject.toml"
    declares = project.is_file() and re.search(rb"(?m)^\[(?:project|build-system)\]", project.read_bytes())
    return bool(declares) or (root / "setup.py").exists()
