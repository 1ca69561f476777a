"""The dynamo harness saves its parsed arguments in each record. This turns them back into its command."""

import shlex
from collections.abc import Mapping
from typing import Any

from .runs import Run, harness_run

_SCRIPTS = {"torchbench": "torchbench.py", "huggingface": "huggingface.py", "timm_models": "timm_models.py"}
# The arguments that take a value, have no default, and so were given if they are set.
_WITH_VALUE = (
    *("device", "backend", "only", "output", "tag", "batch_size", "batch_size_file", "threads"),
    *("inductor_compile_mode", "inductor_config", "quantization", "amp_dtype"),
)
# In an accuracy run the harness sets these itself.
_SET_FOR_ACCURACY = ("batch_size", "use_eval_mode", "cosine")


def run_from_settings(record: Mapping[str, Any]) -> Run:
    settings = record["benchmark"]["extra_info"]
    origin = (record["model"].get("origins") or [""])[0]
    words = [_SCRIPTS.get(origin, "harness")]
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if settings.get("accuracy") and name in _SET_FOR_ACCURACY:
            continue
        if value is True:
            words.append(flag)
        elif value and name in _WITH_VALUE:
            words += [f"{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return harness_run(shlex.join(words))
