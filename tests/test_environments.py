"""The environments that re-runs make, with the real uv and git against stand-ins on loopback."""

import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fake_pytorch import BENCH, CULPRIT, FakePyTorch, make_repository, speed_at, wheel
from rerun_support import define, wait_for

import logscan
from logscan import LogscanError
from logscan.rerun.pytorch.harness import torchbench_root

pytest.importorskip("uv")

AB = "--torch", "2.11.0", "--baseline", "torch=2.10.0"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote") / "pytorch.git"
    return folder, *make_repository(folder)


@pytest.fixture(autouse=True)
def pytorch(repository, monkeypatch, tmp_path, store):
    fake = FakePyTorch(*repository[:2])
    for name, value in fake.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LOGSCAN_ENVIRONMENTS", str(tmp_path / "environments"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    Path("bench.py").write_text(BENCH)
    define('"toy*"', command="python bench.py {model}")
    yield fake
    fake.close()


@pytest.fixture
def gpu(monkeypatch):
    """Gives this machine a card of an architecture and a driver."""

    def fit(capability, driver="580.1"):
        Path("nvidia-smi").write_text(
            f"#!/bin/sh\ncase $2 in *cap) echo {capability};; *version) echo Card, {driver};; esac\n"
        )
        Path("nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return fit


def history(pytorch, model="toy", **options):
    usual, slow = pytorch.write_history(model, **options)
    logscan.import_files(["logs"])
    return usual, slow


def planned(job, **options):
    return logscan.reproduce(job.job_id, like_ci=True, plan=True, **options).setup


@pytest.mark.parametrize(("slowed", "verdict"), [(True, "confirmed"), (False, "not-reproduced")])
def test_a_job_alone_gives_a_verdict_from_cis_own_wheels(cli, pytorch, slowed, verdict):
    usual, slow = history(pytorch)
    pytorch.keep_build(usual, speed_at(0))
    pytorch.keep_build(slow, speed_at(CULPRIT if slowed else 0))
    result = cli.json("reproduce", slow.job_id, "--like-ci", "--yes")
    assert result["verdict"] == verdict
    setup = result["setup"]
    assert [(setup[side]["kind"], setup[side]["commit"]) for side in ("baseline", "suspect")] == [
        ("ci", usual.commit),
        ("ci", slow.commit),
    ]
    assert (setup["commit_range"]["commits"], setup["suspect"]["packages"]) == (3, ["transformers==4.20.1"])


def test_without_cis_wheels_the_nightlies_are_those_that_really_bracket_the_commits(cli, pytorch):
    usual, slow = history(pytorch)
    for job in (usual, slow):
        pytorch.confirm(job)
    text = " ".join(cli("reproduce", slow.job_id, "--like-ci", "--yes").stdout.split())
    # Both jobs ran on the 2nd. The nightly of the 6th is past the usual job's commit, but lacks the culprit.
    assert "baseline torch 2.7.0.dev20230205+cpu" in text and "suspect torch 2.7.0.dev20230207+cpu" in text
    assert "7 commits" in text and "the jobs are 3 apart" in text and "is no longer kept" in text
    assert "verdict confirmed" in text


def test_a_plan_shows_both_sides_and_downloads_nothing(cli, pytorch):
    usual, slow = history(pytorch)
    pytorch.keep_build(slow, speed_at(CULPRIT))
    text = " ".join(cli("reproduce", slow.job_id, "--like-ci", "--plan").stdout.split())
    assert f"a nightly at {pytorch.main[11][:10]}, for job {usual.job_id}" in text
    assert f"CI's own wheel at {slow.commit[:10]}" in text and "differ in how they were compiled" in text
    plan = cli.json("reproduce", "toy", *AB, "--baseline", "env.A=1", "--plan")
    assert (plan["setup"]["baseline"]["torch"], plan["baseline"]["env"]) == ("2.10.0", {"A": "1"})
    sizes = {one["what"]: one["bytes"] for one in plan["setup"]["downloads"]}
    assert sizes["sympy 1.0"] == len(wheel("sympy", "1.0")[1]) and len(sizes) == 3
    assert pytorch.downloaded() == [] and logscan.environments() == []


def test_a_ci_wheel_is_taken_only_if_it_suits_the_gpu_and_gets_its_own_triton(pytorch, gpu):
    jobs = history(pytorch, "hf_Bert")
    for job in jobs:
        pytorch.keep_build(job, "")
    for version in ("3.7.0+gitabcdef12", "3.7.0+git99999999"):
        pytorch.publish("nightly", "triton", version)
    gpu("8.6")
    made = planned(jobs[1]).suspect
    assert (made.kind, made.packages) == ("ci", ("transformers==4.20.1", "triton==3.7.0+gitabcdef12"))
    gpu("9.0")
    setup = planned(jobs[1])
    assert setup.suspect.torch == "2.7.0.dev20230207+cu130"
    assert any("compiled for architecture 8.0, and this GPU is 9.0" in note for note in setup.notes)
    gpu("8.0", driver="535.1")
    with pytest.raises(LogscanError, match="needs a newer driver for CUDA 13"):
        planned(jobs[1])


@pytest.mark.parametrize(
    ("capability", "driver", "variant"),
    [
        ("7.0", "580.1", "cu126"),
        ("7.5", "580.1", "cu130"),
        ("9.0", "570.1", "cu126"),
        ("12.0", "570.1", None),
    ],
)
def test_a_nightly_has_kernels_for_the_card(pytorch, gpu, capability, driver, variant):
    for name in ("cu126", "cu130"):
        pytorch.publish("nightly", "torch", f"2.15.0.dev20261201+{name}")
    gpu(capability, driver)
    if variant:
        setup = logscan.reproduce("nanogpt", torch="2026-12-01", plan=True).setup
        assert setup.suspect.torch == f"2.15.0.dev20261201+{variant}"
    else:
        with pytest.raises(LogscanError, match=r"no nightly 2026-12-01 .* on Card with driver 570"):
            logscan.reproduce("nanogpt", torch="2026-12-01", plan=True)


def test_a_plan_needs_no_uv_and_a_run_says_so_before_it_asks(pytorch, monkeypatch):
    _, slow = history(pytorch, edit=lambda text: re.sub(r"-py3\.\d+", "-py3.4", text))
    Path("bin").mkdir()
    Path("bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    monkeypatch.setitem(sys.modules, "uv", None)
    assert planned(slow).suspect.kind == "nightly"
    downloads = logscan.reproduce("toy", torch="2.10.0", plan=True).setup.downloads
    assert [one.what.split(",")[0] for one in downloads] == ["torch 2.10.0", "dependencies"]
    with pytest.raises(LogscanError, match="needs uv"):
        logscan.reproduce("toy", torch="2.10.0")


def test_a_ci_wheel_that_cannot_be_imported_gives_way_to_nightlies(pytorch):
    usual, slow = history(pytorch)
    for job in (usual, slow):
        pytorch.keep_build(job, "raise ImportError('libcudart.so.13: cannot open shared object file')")
    result = logscan.reproduce(slow.job_id, like_ci=True, yes=True)
    assert (result.verdict, result.setup.suspect.kind) == ("confirmed", "nightly")
    assert any("libcudart" in note for note in result.setup.notes)


def test_a_model_with_no_definition_gets_the_harness_of_each_sides_commit(pytorch):
    _, slow = history(pytorch, "Other", edit=lambda text: text.replace("torchbench.py", "huggingface.py"))
    for name in ("numpy", "pandas", "psutil", "pyyaml", "scipy", "tqdm"):
        pytorch.publish("simple", name, "1.0")
    with pytest.raises(logscan.IncompleteError, match="the harness for Other"):  # the stand-in prints nothing
        logscan.reproduce(slow.job_id, like_ci=True, yes=True, device="cpu")
    sources = [one.interpreter.parents[1] / "src/pytorch" for one in logscan.environments()]
    assert {(folder / "benchmarks/dynamo/huggingface.py").read_text() for folder in sources} == {
        "COMMIT = 11",
        "COMMIT = 18",
    }
    assert not any((folder / "torch").exists() for folder in sources)


def test_a_torchbench_model_gets_the_pinned_checkout_and_a_next_step_that_finds_it(pytorch):
    for name in ("numpy", "pandas", "psutil", "pyyaml", "scipy", "tqdm", "torchvision"):
        pytorch.publish("simple", name, "1.0")
    options = {"device": "cpu", "metric": "speedup", "replicates": 1}
    result = logscan.reproduce("yolov3", torch="2.6.0", yes=True, **options)
    assert result.replicates[0].speedup == 1.2345
    assert any(one.what == "TorchBench as pinned at v2.6.0" for one in result.setup.downloads)
    assert (torchbench_root(Path(result.plan.harness)) / "torchbenchmark/models/commit").read_text() == "3"
    assert shlex.join(["--harness", result.plan.harness]) in result.next_steps[0].commands[0]


def test_each_kind_of_build_gets_the_torchvision_that_suits_it(pytorch):
    pytorch.publish("simple", "timm", "1.0", requires=["torchvision"])
    pytorch.publish("simple", "torchvision", "0.2.0")
    for minor in (6, 7):
        pytorch.publish("simple", "torchvision", f"0.2{minor}.0", requires=[f"torch==2.{minor}.0"])
    for version in ("03+cpu", "04+cu130", "05+cpu"):
        pytorch.publish("nightly", "torchvision", f"0.27.0.dev202302{version}", requires=["torch==1"])
    name, content = wheel("torch", "2.6.0+cpu")
    Path(name).write_bytes(content)
    for spec, version in {"2.6.0": "0.26.0", name: "0.26.0", "2023-02-04": "0.27.0.dev20230203+cpu"}.items():
        setup = logscan.reproduce("timm_vision_transformer", device="cpu", torch=spec, plan=True).setup
        assert f"torchvision {version}" in [one.what for one in setup.downloads]


def test_no_wheel_is_downloaded_before_consent_from_an_index_without_metadata(pytorch):
    pytorch.without_metadata = ("/simple/",)
    name, content = wheel("torch", "2.14.0a0+git1234567", requires=["sympy"])
    Path(name).write_bytes(content)
    for spec in (name, "nightly", "2.6.0"):
        assert logscan.reproduce("toy", torch=spec, plan=True).setup.downloads[-1].what == "dependencies"
        with pytest.raises(LogscanError, match="without your consent"):
            logscan.reproduce("toy", torch=spec)
    assert pytorch.downloaded() == []


def test_the_sides_do_not_quietly_run_one_torch(pytorch):
    url = f"{pytorch.url}/simple/torch/{wheel('torch', '2.6.0')[0]}?build="
    setup = logscan.reproduce("toy", torch=f"{url}2", baseline={"torch": f"{url}1"}, plan=True).setup
    assert setup.baseline.id != setup.suspect.id
    Path("checkout/torch").mkdir(parents=True)
    Path("checkout/torch/__init__.py").touch()
    with pytest.raises(LogscanError, match="PYTHONPATH holds checkout"):
        logscan.reproduce("toy", torch="2.6.0", yes=True, env={"PYTHONPATH": "checkout"})


def test_a_log_chooses_nothing_but_versions_of_known_packages(pytorch):
    lines = "transformers 4.31.0.dev0\nevil 1.0\ntimm 1.0;--index-url=x".splitlines()
    installed = "Successfully installed " + " ".join(line.replace(" ", "-") for line in lines)
    for name in ("evil", "timm"):
        pytorch.publish("simple", name, "1.0")

    def edit(text):
        text = text.replace("transformers  ", "other         ").replace("+ pip list", installed)
        return text.replace("BUILD_ENVIRONMENT: linux", "BUILD_ENVIRONMENT: ../../1/linux")

    _, slow = history(pytorch, edit=edit)
    setup = planned(slow)
    assert setup.suspect.packages == ("transformers==4.30.0",)
    assert not any("evil" in path or "bucket" in path for _, path in pytorch.requests)


def test_a_forks_job_is_refused_unless_its_build_is_named(pytorch, repository):
    usual, slow = history(pytorch, commits=(12, repository[2]))
    pytorch.keep_build(slow, speed_at(CULPRIT))
    with pytest.raises(LogscanError, match=r"is not on main .* name its build with --torch"):
        logscan.reproduce(slow.job_id, like_ci=True, yes=True)
    assert pytorch.downloaded() == []
    [archive] = (pytorch.url + path for path in pytorch.files if path.endswith(".zip"))
    result = logscan.reproduce(slow.job_id, like_ci=True, yes=True, torch=archive)
    assert (result.verdict, result.setup.baseline.job_id) == ("confirmed", str(usual.job_id))


def test_a_log_alone_cannot_choose_cis_wheel(pytorch):
    _, slow = history(pytorch)
    pytorch.keep_build(slow, speed_at(CULPRIT))
    del pytorch.files[f"/api/repos/pytorch/pytorch/actions/runs/{slow.run_id}"]
    setup = planned(slow)
    assert setup.suspect.kind == "nightly" and any("not trusted" in note for note in setup.notes)


def test_github_is_believed_before_a_log(pytorch):
    usual, slow = history(pytorch)
    for job in (usual, slow):
        pytorch.confirm(job)
    assert not any("did not confirm" in note for note in planned(slow).notes)
    pytorch.confirm(usual, "someone/pytorch")
    with pytest.raises(LogscanError, match="name its build with --baseline torch=WHEEL"):
        planned(slow)
    pytorch.confirm(slow, "someone/pytorch")
    with pytest.raises(LogscanError, match="ran the code of a fork"):
        planned(slow)


def test_where_no_build_can_be_had_it_says_why_and_prints_a_command_that_works(cli, pytorch):
    _, slow = history(pytorch, commits=(12, 29))
    pytorch.confirm(slow)
    [step, _] = logscan.reproduce(slow.job_id, torch="2.6.0", yes=True, replicates=1).next_steps
    said = cli(*shlex.split(step.commands[0])[1:], code=2).stderr
    assert "is no longer kept" in said and f"no nightly holds {slow.commit[:10]} yet" in said
    assert said.endswith("--torch 2.7.0 --baseline torch=2.6.0\n")
    assert cli.json(*shlex.split(said.splitlines()[-1])[1:], "--yes")["verdict"] == "not-reproduced"


def test_downloads_need_consent_and_a_cached_environment_none(cli, pytorch):
    refused = cli("reproduce", "toy", *AB, code=2).stderr
    assert "add --yes" in refused and "torch 2.11.0" in refused and "B  from 127.0.0.1" in refused

    def answering(answer):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        done = subprocess.run(
            ["logscan", "reproduce", "toy", *AB], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
        )
        assert b"Go on? [y/N]" in os.read(ours, 4000)
        os.close(ours), os.close(theirs)
        return done

    assert answering(b"\n").returncode == 2 and pytorch.downloaded() == []
    assert b"confirmed regression: speedup -8." in answering(b"y\n").stdout
    pytorch.requests.clear()
    again = logscan.reproduce("toy", torch="2.11.0", baseline={"torch": "2.10.0"}, store="another")
    assert again.setup.suspect.cached and pytorch.downloaded() == []


def test_both_sides_get_the_same_libraries_though_a_newer_one_has_come_out(pytorch):
    with pytest.raises(logscan.IncompleteError):  # the stand-in has no models
        logscan.reproduce("hf_Bert", device="cpu", torch="2.10.0", yes=True, replicates=1)
    pytorch.publish("simple", "transformers", "6.0.0")
    options = {"device": "cpu", "torch": "2.11.0", "baseline": {"torch": "2.10.0"}, "plan": True}
    setup = logscan.reproduce("hf_Bert", **options).setup
    assert setup.baseline.cached and setup.suspect.packages == ("transformers==5.0.0",)
    setup = logscan.reproduce("hf_Bert", packages=["transformers<5"], **options).setup
    assert "transformers 4.30.0" in [one.what for one in setup.downloads]


def test_a_build_is_a_release_a_variant_a_nightly_or_a_wheel(pytorch):
    pytorch.publish("variants/cpu", "torch", "2.13.0+cpu")
    name, content = wheel("torch", "2.14.0a0+git1234567", speed_at(CULPRIT))
    Path(name).write_bytes(content)
    for spec, version in {
        "2.13": "2.13.0",
        "2.13.0+cpu": "2.13.0+cpu",
        "2.7.0.dev20230204": "2.7.0.dev20230204+cpu",
        "2.7.0.dev20230204+cu130": "2.7.0.dev20230204+cu130",
        "2023-02-05": "2.7.0.dev20230205+cpu",
        "nightly": "2.7.0.dev20230209+cpu",
    }.items():
        assert logscan.reproduce("toy", torch=spec, plan=True).setup.suspect.torch == version
    assert (
        logscan.reproduce("toy", torch=Path(name), baseline={"torch": "2023-02-02"}, yes=True).kind
        == "regression"
    )
    Path(name).write_bytes(wheel("torch", "2.14.0a0+git1234567", speed_at(0))[1])
    assert logscan.reproduce("toy", torch=name, baseline={"torch": "2023-02-02"}, yes=True).kind is None
    for options, message in [
        ({"torch": "1.0"}, "no wheel of torch 1.0 .* 2.13.0"),
        ({"torch": "2023-03-01"}, "It lists 2.7.0.dev20230202"),
        ({"torch": "--no-index"}, "names no build of torch"),
        ({"torch": "other-1.0-py3-none-any.whl"}, "not named as a wheel of torch"),
        ({"torch": "2.6.0..2.9.0"}, "is for `bisect`"),
        ({"torch": "2.6.0", "packages": ["-e ."]}, "--package takes"),
        ({"torch": "2.6.0", "packages": ["absent"]}, "no set of wheels fits"),
        ({"like_ci": True}, "needs a job"),
    ]:
        with pytest.raises(LogscanError, match=message):
            logscan.reproduce("toy", yes=True, **options)
    with pytest.raises(LogscanError, match="no GPU"):
        logscan.reproduce("hf_Bert", torch="2.6.0", yes=True)


def test_a_command_that_may_not_use_the_environment_is_warned_of(caplog):
    define("outside", command="pytest benchmarks")
    logscan.reproduce("toy", torch="2.6.0", plan=True)
    assert not caplog.text
    logscan.reproduce("outside", torch="2.6.0", plan=True)
    assert "only if it runs `python`" in caplog.text


def test_a_package_with_no_wheel_is_never_built(pytorch):
    pytorch.files["/simple/source/source-1.0.tar.gz"] = b"not read"
    with pytest.raises(LogscanError, match="no set of wheels fits"):
        logscan.reproduce("toy", torch="2.6.0", packages=["source"], yes=True)
    assert not any(path.endswith(".tar.gz") for _, path in pytorch.requests)


def test_a_killed_install_is_begun_again_and_environments_can_be_listed_and_removed(cli, pytorch):
    asked, go_on = threading.Event(), threading.Event()
    pytorch.before_sending = lambda path: (
        path.endswith("sympy-1.0-py3-none-any.whl") and (asked.set(), go_on.wait())
    )
    command = ["logscan", "reproduce", "toy", "--torch", "2.6.0", "--yes", "--replicates", "1"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as killed:
        wait_for(asked.is_set)
        assert logscan.remove_environments(all=True) == []
        os.killpg(killed.pid, signal.SIGKILL)
    go_on.set()
    assert "unfinished" in cli("environments", "list").stdout
    assert logscan.reproduce("toy", torch="2.6.0", yes=True, replicates=1).replicates[0].speedup > 1.19
    [made] = cli.json("environments", "list")
    assert (made["ready"], made["packages"]) == (True, {"sympy": "1.0", "torch": "2.6.0"})
    assert "has no environment" in cli("environments", "remove", "..", code=2).stderr
    cli("environments", "remove", "2.6.0")
    assert logscan.environments() == [] and not list(Path("environments").rglob("*.py"))


@pytest.mark.parametrize(
    ("ends", "culprit"),
    [
        (["--torch", "2.6.0..2.13.0"], "2.11.0"),
        (["--good", "torch=2023-02-02", "--bad", "torch=nightly"], "2.7.0.dev20230207+cpu"),
    ],
)
def test_bisect_finds_the_release_or_nightly_and_installs_only_what_it_visits(cli, ends, culprit):
    assert "about 3 of the 6 builds between" in cli("bisect", "toy", *ends, code=2).stderr
    found = cli.json("bisect", "toy", *ends, "--yes")
    assert (found["verdict"], found["result"][0]["commit2"], found["candidates"]) == ("found", culprit, 8)
    assert len(logscan.environments()) == 4


def test_bisect_runs_every_commit_of_a_project_on_one_torch():
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for script in (BENCH, BENCH.replace("torch.SPEEDUP", "torch.SPEEDUP / 2")):
        Path("bench.py").write_text(script)
        subprocess.run([*git, "add", "bench.py"], check=True)
        subprocess.run([*git, "commit", "-qm", "A change"], check=True)
    found = logscan.bisect("toy", good="HEAD~1", torch="2.6.0", yes=True)
    assert (found.verdict, found.change.after) == ("found", pytest.approx(0.6, abs=0.01))
