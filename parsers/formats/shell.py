"""How a command looks in a log: traced by `set -x`, after a prompt, or pasted alone."""

_PROGRAMS = (
    "python",
    "taskset",
    "numactl",
    "timeout",
    "time ",
    "env ",
    "torchrun",
    "TORCH",
    "CUDA_",
    "/opt/",
    "/usr/",
)
COMMAND_STARTS = ("$ ", "(", "python", "TORCH", "++ python", *(f"+ {program}" for program in _PROGRAMS))
PROMPT = r"(?:\++ |(?:\([^$]*+)?\$ )"


def python_command(script: str) -> str:
    """A regex, with the command as its one group, for Python running a script that matches `script`."""
    launcher = r"(?:(?:taskset|numactl|timeout|time|env|\w+=\S*+) (?:[^\s'\"]++ ){0,20}?)?"
    python = r"(?:[\w./-]*/)?(?:python[\d.]*+|torchrun)"
    return rf"{PROMPT}?({launcher}{python} (?:\S++ ){{0,20}}?(?:\S*[/\\])?(?:{script})(?: .*)?)"
