"""PyTorch's package indexes, artifact bucket and git remote on loopback. Every wheel is a tiny stand-in."""

import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, unquote

from logscan.fixtures.smoke_logs import published_jobs, smoke_log

BUILD = "linux-jammy-cuda13.2-py{}.{}-gcc11-sm80".format(*sys.version_info)
COMMITS, CULPRIT = 30, 14  # the slowdown comes with this commit of main
# A nightly's day, and the commit that it was cut from. That of the 6th lags: it lacks the culprit.
NIGHTLIES = {2: 2, 3: 5, 4: 9, 5: 11, 6: 13, 7: 18, 8: 22, 9: 27}
# Reads the stand-in's speed, and adds a little noise of its own.
BENCH = """\
import os, sys, torch
print(f"cuda train {sys.argv[1]} {torch.SPEEDUP * (1 + os.getpid() % 5 / 2000):.4f}x")
"""
# It ends before the worker asks the stand-in for its versions.
HARNESS = 'import os; print("cuda train yolov3 1.2345x", flush=True); os._exit(0)'


def wheel(name, version, source="", requires=()):
    """Its file's name and bytes."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n{source}\n",
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    return f"{stem}-py3-none-any.whl", zipped(files)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def speed_at(commit):
    return f"SPEEDUP = {1.1 if commit >= CULPRIT else 1.2}"


def make_repository(folder):
    """Main's hashes, oldest first, and that of a commit on another branch."""
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", folder], check=True)
    script = []

    def commit(branch, mark, subject, files=()):
        when = int(datetime(2023, 1, 1, tzinfo=UTC).timestamp()) + mark
        script.append(
            f"commit refs/heads/{branch}\nmark :{mark}\ncommitter Test <test@example.com> {when} +0000"
        )
        script.append(f"data {len(subject)}\n{subject}")
        script.extend(f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in dict(files).items())

    def run():
        git = ["git", "-C", folder]
        subprocess.run(
            [*git, "fast-import", "--quiet"], input="\n".join(script) + "\n", text=True, check=True
        )
        script.clear()
        return subprocess.check_output([*git, "rev-list", "--reverse", "main"], text=True).split()

    for n in range(COMMITS):
        files = {
            "benchmarks/dynamo/huggingface.py": f"COMMIT = {n}",
            "torchbenchmark/models/commit": str(n),
            "torch/large.py": "not wanted",
            ".ci/docker/triton_version.txt": "3.7.0",
            ".ci/docker/ci_commit_pins/triton.txt": "abcdef12" * 5,
        }
        commit("main", n + 1, f"Change {n}", files)
    main = run()
    # This repository stands in for TorchBench's too.
    files = {"benchmarks/dynamo/torchbench.py": HARNESS, ".ci/docker/ci_commit_pins/torchbench.txt": main[3]}
    commit("release", 99, "A release", files)
    for day, source in NIGHTLIES.items():
        commit("nightly", 100 + day, f"2023-02-{day:02} nightly release ({main[source]})")
    commit("proposal", 200, "A fork's change")
    run()
    subprocess.run(["git", "-C", folder, "tag", "v2.6.0", "release"], check=True)
    for name in ("allowFilter", "allowAnySHA1InWant"):
        subprocess.run(["git", "-C", folder, "config", f"uploadpack.{name}", "true"], check=True)
    return main, subprocess.check_output(["git", "-C", folder, "rev-parse", "proposal"], text=True).strip()


class FakePyTorch:
    def __init__(self, repository, main):
        self.repository, self.main = repository, main
        self.files, self.requests, self.before_sending = {}, [], lambda path: None
        self.without_metadata = ()  # the starts of such pages' paths
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.fake = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        url = self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.environment = {
            "LOGSCAN_PACKAGE_INDEX": f"{url}/simple",
            "LOGSCAN_NIGHTLY_INDEX": f"{url}/nightly",
            "LOGSCAN_TORCH_INDEX": f"{url}/variants",
            "LOGSCAN_ARTIFACT_URL": f"{url}/bucket",
            "LOGSCAN_TORCH_REMOTE": f"{url}/git/{repository.name}",
            "LOGSCAN_TORCHBENCH_REMOTE": f"{url}/git/{repository.name}",
            "GITHUB_API_URL": f"{url}/api",
        }
        for name, versions in {"sympy": ["1.0"], "transformers": ["4.20.1", "4.30.0", "5.0.0"]}.items():
            for version in versions:
                self.publish("simple", name, version)
        for minor in range(6, 14):
            self.publish("simple", "torch", f"2.{minor}.0", speed_at(minor + 3), ["sympy"])
        for day, source in NIGHTLIES.items():
            for variant in ("cpu", "cu130"):
                self.publish(
                    "nightly", "torch", f"2.7.0.dev202302{day:02}+{variant}", speed_at(source), ["sympy"]
                )

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def publish(self, index, name, version, source="", requires=()):
        file, content = wheel(name, version, source, requires)
        self.files[f"/{index}/{name}/{file}"] = content
        metadata = zipfile.ZipFile(io.BytesIO(content)).read(f"{file.split('-py3')[0]}.dist-info/METADATA")
        self.files[f"/{index}/{name}/{file}.metadata"] = metadata

    def keep_build(self, job, source):
        """Puts CI's wheel of a job into the bucket, and its run on GitHub."""
        file, content = wheel("torch", f"2.7.0a0+git{job.commit[:7]}", source, ["sympy"])
        path = f"/bucket/pytorch/pytorch/{job.run_id}/{BUILD}/artifacts.zip"
        self.files[path] = zipped({"build/other": "", f"dist/{file}": content})
        self.confirm(job)

    def confirm(self, job, repo="pytorch/pytorch"):
        """Makes GitHub know the job's run."""
        actions = "/api/repos/pytorch/pytorch/actions"
        run = {"id": job.run_id, "head_sha": job.commit, "head_repository": {"full_name": repo}}
        self.files[f"{actions}/jobs/{job.job_id}"] = json.dumps({"run_id": job.run_id}).encode()
        self.files[f"{actions}/runs/{job.run_id}"] = json.dumps(run).encode()

    def downloaded(self):
        return [path for method, path in self.requests if method == "GET" and path.endswith((".whl", ".zip"))]

    def write_history(self, model, commits=(12, 15), edit=lambda text: text):
        """Writes logs/, and returns the jobs of these commits: the last usual one, and a slow one."""
        jobs = sorted(published_jobs(), key=lambda job: job.stamp)[:10]
        jobs[-1] = replace(jobs[-1], speedup=1.11)
        hashes = [self.main[n] if isinstance(n, int) else n for n in (*range(3, 11), *commits)]
        Path("logs").mkdir(exist_ok=True)
        found = []
        for job, commit in zip(jobs, hashes, strict=True):
            text = smoke_log(replace(job, model=model)).decode().replace(job.commit, commit)
            text = text.replace(f"2.0.0a0+git{job.commit[:7]}", f"2.7.0a0+git{commit[:7]}")
            text = text.replace("linux-bionic-cuda11.6-py3.10-gcc7-sm80", BUILD)
            text = text.replace("GIT_DEFAULT_BRANCH: main", f"GITHUB_RUN_ID: {job.run_id}")
            Path("logs", f"{job.job_id}.log").write_text(edit(text))
            found.append(SimpleNamespace(job_id=job.job_id, run_id=job.run_id, commit=commit))
        return found[-2:]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        fake, (path, _, query) = self.server.fake, unquote(self.path).partition("?")
        fake.requests.append((self.command, path))
        if path.startswith("/git/"):
            return self._git(path.removeprefix("/git"), query)
        body, kind = fake.files.get(path), "application/octet-stream"
        if path.endswith("/") and (names := [p.removeprefix(path) for p in fake.files if p.startswith(path)]):
            metadata = ' data-core-metadata="true"' * (not path.startswith(fake.without_metadata))
            links = (f'<a href="{quote(n)}"{metadata}>{n}</a>' for n in names if n.endswith(".whl"))
            body, kind = "\n".join(links).encode(), "text/html"
        if self.command == "GET":
            fake.before_sending(path)
        return self._send(404 if body is None else 200, kind, body or b"")

    do_HEAD = do_POST = do_GET

    def _git(self, path, query):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.fake.repository.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=sent, env=env, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(int(headers.get("Status", "200")[:3]), headers.get("Content-Type", "text/plain"), body)

    def _send(self, status, kind, body):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)
