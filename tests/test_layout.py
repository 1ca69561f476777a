"""The package's shape: which way imports point, what start-up loads, and what the wheel holds."""

import ast
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOT_INSTALLED = ("tests", "benchmarks", "docs", "build", "dist")
# Each may import only those before it.
LAYERS = [
    *("core", "scrapers", "parsers", "store", "analysis", "rerun", "reports", "alerts"),
    *("fixtures", "commands", "results", "action", "cli", "__main__", "__init__"),
]


def source_files():
    tops = [path for path in ROOT.iterdir() if path.name not in NOT_INSTALLED]
    packages = [path for path in tops if (path / "__init__.py").exists() or path.name == "schemas"]
    nested = (path for package in packages for path in package.rglob("*") if path.is_file())
    files = [*ROOT.glob("*.py"), *(path for path in nested if "__pycache__" not in path.parts)]
    return [path.relative_to(ROOT) for path in files]


def imports(path):
    """The package's own top-level names that a module imports, and the outside ones."""
    own, outside = set(), set()
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            outside.add(node.module.split(".")[0])
        elif isinstance(node, ast.ImportFrom) and node.level == len(path.parts):
            own |= {node.module.split(".")[0]} if node.module else {alias.name for alias in node.names}
    return own - {"__version__"}, outside


MODULES = {path: imports(path) for path in source_files() if path.suffix == ".py"}


def test_imports_point_up_the_layers():
    def layer(path):
        return LAYERS.index(path.parts[0].removesuffix(".py"))

    wrong = [
        (str(path), name)
        for path, (own, _) in MODULES.items()
        for name in own
        if LAYERS.index(name) > layer(path)
    ]
    assert wrong == []


def test_each_layer_keeps_to_its_job():
    for path, (own, outside) in MODULES.items():
        in_worker = path.parts[:3] == ("rerun", "pytorch", "worker")
        assert "logscan" not in outside, path
        assert not own if in_worker else "torch" not in outside, path
        if path.parts[0] in ("parsers", "analysis"):
            assert not outside & {"requests", "socket", "subprocess", "rich", "typer"}, path
            assert "store" not in own, path
        assert path.parent != Path("store") or "parsers" not in own, path


def test_there_is_no_import_circle():
    """Imports inside functions and for types count too."""
    names = {path: path.parent if path.stem == "__init__" else path.with_suffix("") for path in MODULES}
    modules = set(names.values())

    def imported(path):
        for node in ast.walk(ast.parse((ROOT / path).read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = Path(*path.parts[: -node.level], *(node.module or "").split("."))
                for name in {alias.name for alias in node.names} - {"__version__"}:
                    yield source / name if source / name in modules else source

    TopologicalSorter({name: set(imported(path)) for path, name in names.items()}).prepare()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "logscan", "--help"]  # which builds every command
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "logscan.commands.bisect" in loaded.split()
    assert not {"polars", "numpy", "requests", "jsonschema", "torch"} & set(loaded.split())


def test_parsers_load_no_http_library():
    script = "import sys, logscan.parsers.files, logscan.scrapers.services; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"requests", "urllib3"} & set(loaded.split())


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    for path in [*source_files(), *map(Path, ("pyproject.toml", "README.md", "LICENSE", "py.typed"))]:
        (tmp_path / "source" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / "source" / path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("logscan_ci-*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall("site")
    assert held == {f"logscan/{path.as_posix()}" for path in [*source_files(), Path("py.typed")]}

    script = "import logscan.cli as cli; print(cli.__file__); cli.main()"
    env = {**os.environ, "PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{os.environ['PYTHONPATH']}"}
    done = subprocess.run([sys.executable, "-c", script, "demo"], env=env, capture_output=True, text=True)
    assert done.stdout.startswith(str(tmp_path / "site")) and "1.2036" in done.stdout, done.stderr


def test_the_suite_refuses_other_hosts():
    # Raising the audit event by hand tries the guard without any socket being used.
    with socket.socket() as unused, pytest.raises(PermissionError):
        sys.audit("socket.connect", unused, ("host.invalid", 80))
    script = "import sys; sys.audit('socket.getaddrinfo', 'host.invalid', 80, 0, 0, 0)"
    assert (
        "loopback only"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
