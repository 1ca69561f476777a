"""pytest-benchmark's JSON."""

import json

from tool_outputs import parsed, text_of


def test_pytests_namesakes_differ_in_their_module():
    saved = json.loads(text_of("pytest-after.json"))
    saved["benchmarks"][1] |= {"name": "test_slowed", "fullname": "other.py::test_slowed"}
    saved["commit_info"] = {"id": "ab" * 20, "time": "2025-01-02T03:04:05+01:00", "branch": "main"}
    (job,) = parsed(json.dumps(saved)).jobs
    assert [(row.model, row.params["module"]) for row in job.measurements] == [
        ("test_slowed", "pytest_toy.py"),
        ("test_slowed", "other.py"),
        ("test_sized[4096]", "pytest_toy.py"),
    ]
    assert (job.job.commit, job.job.branch, job.job.commit_time.hour) == ("ab" * 20, "main", 2)
    assert parsed("pytest-after.json").jobs[0].job.commit is None
