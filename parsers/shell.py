"""Shell commands as a log shows them: traced by `set -x`, after a prompt, or as the title of a step."""

import re
import shlex
from functools import lru_cache
from itertools import takewhile

PROMPT = r"(?:\++ |(?:\([^$]*+)?\$ )"
_NO_OPERATOR = re.compile(r"(?!\d?[|&;<>])")
# Flags and variables that say where results go, which benchmarks run, or how often. They change no result.
_INCIDENTAL = re.compile(
    r"(?i)(?:.*[-_.])?(?:o|out|output|outfile|export|save|autosave|log|json|csv|xml|junitxml|dir|path|file|"
    r"filename|\w+profile|result|results|artifacts|format|color|baseline|filter|bench|run|runs|id|count|"
    r"repetitions?|repeat|iteration|trial|seed|timeout|port|v|verbose)|export[-_].*"
)
_is_incidental = lru_cache(maxsize=1024)(_INCIDENTAL.fullmatch)


def shown(tool: str) -> str:
    """A regex, with the command as its one group, for a command that runs what `tool` matches."""
    launcher = r"(?:(?!echo |printf )(?:[^\s'\"]++ ){1,40}?)?"
    return rf"(?:{PROMPT}|##\[group\]Run )({launcher}(?:\S*[/\\])?(?:{tool})(?: .*)?)"


def python_command(script: str) -> str:
    """A regex, with the command as its one group, for Python running a script that matches `script`."""
    launcher = r"(?:(?:taskset|numactl|timeout|time|env|\w+=\S*+) (?:[^\s'\"]++ ){0,20}?)?"
    python = r"(?:[\w./-]*/)?(?:python[\d.]*+|torchrun)"
    # Looking for the script first rejects other commands sooner.
    arguments = rf"(?:\S++ ){{0,20}}?(?:\S*[/\\])?(?:{script})(?: .*)?"
    return rf"(?=.*(?:{script})){PROMPT}?({launcher}{python} {arguments})"


def split_words(text: str) -> list[str]:
    """A shell command's words, up to its first pipe, redirection or separator."""
    try:
        words = shlex.split(text) if "'" in text or '"' in text else text.split()
    except ValueError:
        words = text.split()
    return list(takewhile(_NO_OPERATOR.match, words))


def without_incidentals(command: str) -> str:
    """The command without output paths and counters, so that its repetitions read alike."""
    kept, is_value = [], False
    for word in split_words(command):
        name, equals, _ = word.lstrip("-").partition("=")
        is_flag = word.startswith("-")
        if (is_flag or equals) and _is_incidental(name):
            is_value = not equals and name not in ("v", "verbose")
            continue
        if is_flag or not is_value:
            kept.append(word)
        is_value = False
    return " ".join(kept)
