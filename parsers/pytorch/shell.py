"""How a command looks in a log: traced by `set -x`, after a prompt, or pasted alone."""

PROMPT = r"(?:\++ |(?:\([^$]*+)?\$ )"


def python_command(script: str) -> str:
    """A regex, with the command as its one group, for Python running a script that matches `script`."""
    launcher = r"(?:(?:taskset|numactl|timeout|time|env|\w+=\S*+) (?:[^\s'\"]++ ){0,20}?)?"
    python = r"(?:[\w./-]*/)?(?:python[\d.]*+|torchrun)"
    # Looking for the script first rejects other commands sooner.
    arguments = rf"(?:\S++ ){{0,20}}?(?:\S*[/\\])?(?:{script})(?: .*)?"
    return rf"(?=.*(?:{script})){PROMPT}?({launcher}{python} {arguments})"
