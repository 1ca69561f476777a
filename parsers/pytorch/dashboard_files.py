"""The Inductor dashboard's CSVs state their settings only in their names, which .ci/pytorch/test.sh gives."""

import re

from .runs import Run, harness_run

_NAME = re.compile(
    r"inductor_(?P<variant>\w+?)_(?P<suite>torchbench|huggingface|timm_models)_(?P<dtype>[a-z0-9]+)"
    r"_(?P<mode>training|inference)_(?P<device>[a-z]+)(?:_\w+)?_(?P<target>performance|accuracy)\.csv(?:\.gz)?"
)
# `harness_run` adds the settings that are made through the environment, from the same name.
_VARIANTS = {
    "no_cudagraphs": "--inductor --disable-cudagraphs",
    "with_cudagraphs": "--inductor",
    "dynamic": "--inductor --dynamic-shapes --dynamic-batch-only",
    "cpp_wrapper": "--inductor --disable-cudagraphs",
    "with_cudagraphs_freezing": "--inductor --freezing",
    "with_cudagraphs_freezing_autotune": "--inductor --freezing",
    "max_autotune": "--inductor",
    "cudagraphs_low_precision": "--inductor",
    "export": "--export --disable-cudagraphs",
    "aot_inductor": "--export-aot-inductor --disable-cudagraphs",
}
_TARGETS = {"performance": "--cold-start-latency", "accuracy": "--no-translation-validation"}


def run_named_by(file_name: str) -> Run | None:
    """The command that writes a file of this name, so that its rows continue the series of a job's log."""
    if (name := _NAME.fullmatch(file_name)) is None:
        return None
    # A variant that is not known is kept apart by its name.
    flags = _VARIANTS.get(name["variant"], f"--inductor --tag {name['variant']}")
    device = "cuda" if name["device"] == "rocm" else name["device"]
    return harness_run(
        f"python benchmarks/dynamo/{name['suite']}.py --{name['target']} {_TARGETS[name['target']]} "
        f"--{name['mode']} --{name['dtype']} {flags} --device {device} --output {file_name}"
    )
