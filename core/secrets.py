"""The one rule for what is a secret, and where some bytes hold one.

Hyperscan finds fixed texts, the anchors, and Python looks closer only there. Its own regexes would take
longer to compile than a log takes to read. No secret found here includes a line feed, a closing quote or
half an escape, so masking keeps line numbers, and JSON and CSV stay valid.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from functools import cache, lru_cache, partial
from string import ascii_letters, digits
from typing import NamedTuple
from urllib.parse import quote

import hyperscan

from .scanner import Scanner

LONGEST_SECRET = 16 << 10  # a private key, with a time stamp on each line
PRIVATE_KEY_START = b"-----BEGIN "


class Secret(NamedTuple):
    start: int
    end: int
    kind: str  # in words, for the person who must rotate it


_Finder = Callable[[bytes, int], Iterator[Secret]]  # given the data, and where an anchor ends
_regex = cache(re.compile)  # compiled on first use, since most runs need few of them
_COLOUR = rb"(?:(?:\x1b|\^\[|\\+u001[bB])\[[\d;]*[mK])"


# Secrets known by their shape


class _Shape(NamedTuple):
    kind: str
    anchors: bytes  # separated by |
    pattern: bytes  # its group is the secret
    opening: bytes = b""  # the text that the pattern starts at, if that comes before the anchor

    def find(self, anchor: bytes, data: bytes, end: int) -> Iterator[Secret]:
        earliest = max(end - 4096, 0)
        earliest = data.rfind(b"\n", earliest, end) + 1 or earliest  # no shape spans lines
        start = data.rfind(self.opening, earliest, end) if self.opening else end - len(anchor)
        found = start >= 0 and _regex(self.pattern).match(data, start)
        if found and not _is_placeholder(found[1]):
            yield Secret(*found.span(1), self.kind)


def _token(kind: str, prefixes: bytes, rest: bytes) -> _Shape:
    # A letter before the prefix makes it part of a word, unless that letter ends an escape.
    apart = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\d\[][mK])|(?<=%[0-9A-F]{2}))"
    return _Shape(kind, prefixes, rb"%s((?:%s)%s*%s)" % (apart, prefixes, _COLOUR, rest))


# Names of models and branches are words with separators. A generated token has a long unbroken run.
_GENERATED = rb"(?=[\w-]*?[A-Za-z0-9]{16})[\w-]{20,}"
_IN_URL = rb"""(?:[^\s"'`<>\\,;|)\]\x1b^]|\\+/|\\+u0026|(?<=&amp);)"""
_SHAPES = [
    _token("GitHub token", b"ghp_|gho_|ghs_|ghu_|ghr_|github_pat_", _GENERATED),
    _token("GitLab token", b"glpat-|glrt-|gldt-|glptt-|glcbt-", rb"[\w-]{20,}(?:\.\w\w\.\w{9})?"),
    _token("Buildkite token", b"bkua_|bkct_|bkaa_", _GENERATED),
    # TorchBench's models have this prefix too.
    _token("Hugging Face token", b"hf_", rb"(?!(?:[A-Z0-9]{1,4}[a-z]{2,}){4,}\b)[A-Za-z0-9]{30,}")._replace(
        opening=b"hf_"
    ),
    _token("API key", b"sk-|sk_live_|sk_test_|rk_live_|rk_test_|gsk_|xai-|nvapi-|wandb_v1_", _GENERATED),
    _token("service token", b"api_org_|dop_v1_|glsa_|shpat_|whsec_|GOCSPX-|ATATT3|pplx-|tskey-", _GENERATED),
    _token("registry token", b"npm_|pypi-Ag|dckr_pat_", _GENERATED),
    _token("Slack token", b"xoxb-|xoxp-|xoxa-|xoxs-|xoxr-|xoxc-|xoxe-|xapp-", rb"\d[A-Za-z0-9-]{15,}"),
    _Shape("webhook address", b"hooks.slack.com/services/", rb"(?<!/)[\w.]+/services/([\w/]{20,})"),
    _token("AWS access key", b"AKIA|ASIA", rb"[A-Z0-9]{16}\b"),
    _token("Google API key", b"AIza", rb"[\w-]{35,}"),
    _token("Google access token", b"ya29", rb"\.[\w.-]{30,}"),
    _token("JSON web token", b"eyJ", rb"[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    _Shape(
        "password in a URL",
        b"@",
        rb"""://[^\s/:"',]*:([^\s/"'\\,;|]+)@(?!sha256:)""",
        opening=b"://",
    ),
    _Shape("token in a URL", b"@", rb"://(%s)(?::[\w-]*)?@" % _GENERATED, opening=b"://"),
    _Shape("key in a URL", b"?key=|&key=", rb".key=(%s)" % _GENERATED),
    # All of the query, since its dates differ from run to run as well.
    _Shape(
        "signed address",
        b"sig=|signature=|Signature=",
        rb"\?((?=(?:%s*?(?:[&;-]|\\+u0026))?(?:sig|[sS]ignature)=[\w%%+/-]{8})%s+)" % (_IN_URL, _IN_URL),
        opening=b"?",
    ),
    _Shape(
        "webhook address",
        b"hooks.slack.com|hooks.zapier.com|/api/webhooks/|webhook.office.com|office.com/webhook|"
        b"/bot/v2/hook/|api.telegram.org",
        rb"(https?:(?=%s*?[A-Za-z0-9]{12})%s+)" % (_IN_URL, _IN_URL),
        opening=b"http",
    ),
    _Shape(
        "webhook address",
        b"hook/|hooks/",
        rb"://[^\s\"',]*?/(?:web)?hooks?/((?=[\w-]*\d)(?:%s|[0-9a-f-]{36}))(?![\w.-])" % _GENERATED,
        opening=b"://",
    ),
    # With any scheme. The usual ones are also known by the header's name, below.
    _Shape(
        "Authorization header",
        b"uthorization|UTHORIZATION",
        rb"""\w+\\*["']*[:=] *\\*["']*[A-Za-z][\w-]+ +((?=[\w.:+/=-]*?[A-Za-z0-9]{16})[\w.:+/=~-]+)""",
    ),
    _Shape(
        "cookie",
        b"Cookie: |cookie: ",
        rb"""\w+: (?=[^\n"']*?[A-Za-z0-9]{16})([\w.-]+=[\w.:+/=~%; -]*[\w=])""",
    ),
    _Shape("API key", b"API key: |API Key: |wandb login ", rb"\w+ \w+:? (?:--\w+ )*(%s)" % _GENERATED),
    _Shape("password in a connection string", b";Pwd=|;PWD=", rb"""....=([^\s"'\\,;]+)"""),
    _Shape(
        "password given to curl",
        b" -u | --user |--user=",
        rb"""curl [^\n]{0,400}?(?<= )(?:-u|--user)[ =]\\*["']?[^\s:"']*:([^\s"'\\,]+)""",
        opening=b"curl ",
    ),
    _Shape(
        "password given to login",
        b" login |sshpass ",
        rb""" ?\w+ (?:[^\s"';&|]+ ){0,6}?-p \\*["']?([^\s"'\\,]+)""",
    ),
    _Shape("value that the job asked to hide", b"::add-mask::", rb"""::add-mask::([^\s"'\\,]+)"""),
]


def _private_key(data: bytes, end: int) -> Iterator[Secret]:
    """The Base64 on each line of its body, whatever the log puts before it. The key may be cut off."""
    if PRIVATE_KEY_START not in data[max(end - 50, 0) : end]:
        return
    closing = data.find(b"-----END", end, end + LONGEST_SECRET)
    runs = _regex(rb"\\+[nr]|%s|((?:[A-Za-z0-9+/=]|\\/)+)" % _COLOUR)
    last = end
    for run in runs.finditer(data, end, closing if closing >= 0 else end + LONGEST_SECRET):
        if run.start() > last + 400:
            return
        if len(run[1] or b"") >= 32 and not run[1].islower():
            last = run.end()
            yield Secret(run.start(), last, "private key")
    if end < last < closing:  # the last line is shorter
        stop = max(data.rfind(b"\n", last, closing), 0) or closing
        for run in [run for run in runs.finditer(data, last, stop) if run[1]][-1:]:
            yield Secret(*run.span(), "private key")


# Secrets known by the name of their flag, variable, key or header


class _Evidence(IntEnum):
    """What a value must look like to count as a secret. The less its name says, the more is needed."""

    ANYTHING = 0
    NO_NUMBER = 1
    NO_WORD = 2
    GENERATED = 3


_LAST_WORDS = (
    b"token secret password passwd passphrase _pass -pass _pwd _key -key apikey accesskey secretkey "
    b'privatekey accountkey _pat "auth credential credentials authorization bearer cookie _auth signature '
    b"webhook webhook_url webhook-url slack_url"
)
_FIRST_WORDS = b"TOKEN SECRET PASSWORD API_KEY"
_AFTER_NAME = b" >=:\"'\\\x1b^"
_NAME_CHARACTERS = (ascii_letters + digits + "_-").encode()
# Words before token, key or pass that say that it opens an account.
_OF_ACCOUNT = (
    "access|account|admin|api|app|auth|bot|client|db|deploy|encryption|gh|github|gitlab|hf|hub|license|"
    "master|mysql|openai|postgres|private|proxy|redis|refresh|registry|root|secret|session|signing|smtp|"
    "ssh|user|wandb"
)
# Words before token or key that say that it belongs to a language model, a table or a cache.
_HARMLESS = (
    "bos|cache|cls|end|eos|eot|first|gpg|image|input|inter|last|mask|max|min|new|next|num|output|pad|"
    "partition|per|primary|prompt|public|sep|sort|special|start|stop|unk"
)
_PLACEHOLDER = (
    rb"(?i:none|null|nil|true|false|yes|no|on|off|ok|unset|not|empty|required|hidden|redacted|masked|"
    rb"pass(?:ed)?|fail(?:ed)?|skip(?:ped)?|error|nan|inf|n/a|str|string)|[\W_]*|<.*|\[[A-Za-z]+\]?|"
    rb"%s|%\w+%|\{.*|\$[({].*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$env:\w+|-----BEGIN.*|"
    rb"(?:self|args|os|config|settings|secrets)\.[A-Za-z_].*|[a-z_.]+\(\)?"
)
_SCHEME = rb"(?i:(?:bearer|basic|token|digest|negotiate|apikey|ntlm) +)"
_QUOTE = rb"""(?:\\*["']|"")"""
_BARE_CHARACTER = rb"""(?:[^\s"'`\\,;&|<>()\[\]{}\x1b^]|\^(?!\[)|\\+/|\\u(?!00[01]|0026)[0-9a-f]{4})"""
_VALUE = b"|".join(
    [
        # A quote followed by a delimiter closes a text that the name was in.
        rb'""(?![\s,;:}\]])%s?(?P<csv>[^"\n]+)""' % _SCHEME,
        rb'"(?![\s,;:}\]])%s?(?P<double>(?:[^"\\\n]|\\.)+)"' % _SCHEME,
        rb'(?P<escape>\\+)"(?![\s,;:}\]])%s?(?P<escaped>(?:[^"\\\n]|\\++[^"\n])+)(?P=escape)"' % _SCHEME,
        rb"""b?'(?![\s,;:}\]])%s?(?P<single>(?:[^'"\n]|"(?![\s,:}\]]))+)'""" % _SCHEME,
        rb"(?:%s)?%s?(?P<bare>%s(?:(?:%s|[(<\[{)>\]}]|&(?![\w.-]+=|amp;))*%s)*)"
        % (_QUOTE, _SCHEME, _BARE_CHARACTER, _COLOUR, _BARE_CHARACTER),
    ]
)
_SEPARATOR = b"|".join(
    [
        rb"(?:%s\]?)?%s* *(?P<sign>=>|:=|=(?!=)|:(?!:)|\.{3,} |>(?=[^<\n]+</))%s*(?P<gap>[ \t]*)"
        % (_QUOTE, _COLOUR, _COLOUR),
        # The next item of a list of arguments, in JSON, Python or YAML, or the next line of a command.
        rb"""(?P<item>%s,\s*(?=\\*["'])|["']?\r?\n *- | +\\\r?\n\s*)(?!%s?-)""" % (_QUOTE, _QUOTE),
        rb"%s* +(?!-)" % _COLOUR,
    ]
)
_ASSIGNMENT = rb"(?P<suffix>\w*+)%s*(?:%s)%s*(?:%s)" % (_COLOUR, _SEPARATOR, _COLOUR, _VALUE)


@lru_cache(maxsize=4096)
def _evidence_for(name: str) -> _Evidence | None:
    """None if this is not the name of a secret."""
    words = "_".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    is_setting = name.isupper() or name.startswith("-")

    def ends(pattern: str) -> bool:
        return _regex(f"(?:{pattern})$").search(words) is not None

    if ends(f"(?:^|_)(?:{_HARMLESS})_(?:tokens?|key)"):
        return None
    if ends("password|passwd|passphrase"):
        return _Evidence.ANYTHING if is_setting else _Evidence.NO_NUMBER
    if ends(f"(?:^|_)(?:{_OF_ACCOUNT})_?(?:token|secret|key|pass|pwd)"):
        return _Evidence.NO_NUMBER
    if ends("token|secret"):
        return _Evidence.NO_NUMBER if is_setting else _Evidence.NO_WORD
    if ends("authorization|webhook|(?:webhook|slack)_url"):
        return _Evidence.NO_WORD
    if ends("_pass|_pwd|_pat|_auth|credentials?|bearer|cookie") or words in ("signature", "auth"):
        return _Evidence.GENERATED
    within = name.isupper() and ends("_key|(?:token|secret|password|api_key)(?:s|_.*)")
    return _Evidence.GENERATED if within and not ends("_(?:id|name|file|path|dir|url|sha|hash)") else None


def _is_placeholder(value: bytes) -> bool:
    """Whether it stands for a secret, or says that there is none: ***, $HF_TOKEN, None, args.token."""
    return _regex(_PLACEHOLDER).fullmatch(value) is not None


def _meets(value: bytes, needed: _Evidence) -> bool:
    if _is_placeholder(value):
        return False
    number = rb"[-+]?(?:\d*\.\d[^A-Z]{0,24}|\d[\d,_]*(?:e[-+]?\d+)?(?:[KMG]|[a-z%/\xc2\xb5]{0,7}))"
    if needed >= _Evidence.NO_NUMBER and _regex(number).fullmatch(value):
        return False
    # Such as postgres, resnet50 and my-model.
    word = rb".{,7}|[A-Za-z][a-z]{,14}|(?=.{,11}$)[A-Za-z][a-z]*(?:[-_ ][a-z]+)*\d*"
    if needed >= _Evidence.NO_WORD and _regex(word).fullmatch(value):
        return False
    runs = _regex(rb"[A-Za-z0-9+]{12,}").findall(value)
    return needed < _Evidence.GENERATED or any(not run.isalpha() and not run.isdigit() for run in runs)


def is_secret_name(name: str) -> bool:
    return _evidence_for(name) is not None


def is_secret_value(name: str, value: bytes) -> bool:
    """Whether the value of this key, column or variable is a secret as a whole."""
    needed = _evidence_for(name)
    return needed is not None and _meets(value, needed)


def _named_value(data: bytes, end: int) -> Iterator[Secret]:
    if not (found := _regex(_ASSIGNMENT).match(data, end - 1)):
        return
    head = data[max(end - 100, 0) : end - 1]
    before = head.rstrip(_NAME_CHARACTERS)
    name = (head[len(before) :] + found["suffix"]).decode()
    if before.endswith((b"[", b";", b"\\")):  # the end of a colour code, or of \n
        name = re.sub(r"^[nrt]" if before.endswith(b"\\") else r"^\d*m(?=\W)|^\d+m", "", name)
    if (needed := _evidence_for(name)) is None:
        return
    group = found.lastgroup or ""
    value, is_flag = found[group], name.startswith("-")
    if found["sign"] == b">":  # an XML element ends at its closing tag
        value = value.partition(b"<")[0]
    if not found["sign"]:
        if is_flag:
            is_switch = re.match("-+(?:no|use|with|ask|skip)[-_]", name)
            if is_switch or value in (b"to", b"or", b"is", b"and", b"flag", b"option"):
                return
        elif found["item"] or not re.fullmatch(r"[A-Z_]+|(?i:token|bearer|password|\w+_access_key)", name):
            return
        else:
            needed = _Evidence.GENERATED
    elif found["sign"].startswith(b"."):
        needed = max(needed, _Evidence.NO_WORD)  # a listing of arguments, or of tests and their outcomes
    elif before.endswith((b"/", b"[")) and name.islower() and not is_flag:
        needed = _Evidence.GENERATED  # part of a benchmark's name: BenchmarkHash/password=short
    elif before.endswith(b".") and found["sign"] == b":" and group == "bare" and not found["gap"]:
        needed = _Evidence.GENERATED  # a second metric of JMH: Login.checkPassword:gc.alloc.rate
    elif (
        found["sign"] == b":"
        and group == "bare"
        and not _regex(rb"%s*(?:[\r\n\"']|\\n|$)" % _COLOUR).match(data, found.end())
    ):
        needed = max(needed, _Evidence.NO_WORD)  # more follows, so it may be a sentence
    # Source code and usage lines repeat the name: token=token, --hf-token HF_TOKEN.
    is_echo = value.lower() == name.lstrip("-").replace("-", "_").lower().encode()
    if not is_echo and _meets(value, needed):
        yield Secret(found.start(group), found.start(group) + len(value), f"value of {name}")


# Secrets known from logscan's own environment


@lru_cache(maxsize=1)
def _variables_to_read(names: tuple[bytes, ...]) -> list[bytes]:
    likely = (*_LAST_WORDS.upper().split(), *_FIRST_WORDS.split(), b"URL", b"URI", b"PROXY", b"DSN")
    return [name for name in names if any(word in name.upper() for word in likely)]


def _spellings(name: str, value: bytes) -> Iterator[bytes]:
    """The texts that would give this variable's secret away, if it holds one."""
    if (needed := _evidence_for(name.upper())) is None or os.path.exists(value):
        needed = _Evidence.NO_WORD
        parts = re.findall(rb"://[^\s/:@]*:([^\s/]+)@", value) if b"@" in value else []
    elif b"\n" in value.strip():
        needed, parts = _Evidence.GENERATED, re.findall(rb"[\w+/=-]{16,}", value)
    else:
        # A server's error may repeat only the path of a webhook's address.
        parts = [value.strip(), *re.findall(rb"^https?://[^/]+(/.{7,})", value.strip())]
    for part in parts:
        if _meets(part, max(needed, _Evidence.NO_WORD)):
            text = part.decode(errors="replace")
            yield from {part, json.dumps(text)[1:-1].encode(), quote(part, safe="").encode()}


def _known_value(name: str, length: int, data: bytes, end: int) -> Iterator[Secret]:
    yield Secret(end - length, end, f"value of {name}")


# The search


# A table can have hf_Bert or pass@1 on every line, so these regexes stand in for those anchors.
_NARROWED = {b"hf_": rb"hf_(?:[A-Za-z0-9]{30}|[\x1b^\\])", b"@": rb"://[^\s/]*@"}


class Search:
    """Finds secrets, among them the values of these variables."""

    def __init__(self, variables: tuple[tuple[bytes, bytes], ...]) -> None:
        any_case = hyperscan.HS_FLAG_CASELESS
        anchors: list[tuple[bytes, int, _Finder]] = [
            *((text, 0, partial(one.find, text)) for one in _SHAPES for text in one.anchors.split(b"|")),
            *((text, 0, _private_key) for text in (b"PRIVATE KEY-----", b"PRIVATE KEY BLOCK-----")),
            # With the next character, since the bare words are common and make the search three times slower.
            *((b"%s%c" % (w, c), any_case, _named_value) for w in _LAST_WORDS.split() for c in _AFTER_NAME),
            *((word + b"\n", any_case, _named_value) for word in (b"token", b"password", b"secret", b"-key")),
            *((word, 0, _named_value) for word in _FIRST_WORDS.split()),
        ]
        for variable, value in variables:
            name = variable.decode(errors="replace")
            anchors += [(text, 0, partial(_known_value, name, len(text))) for text in _spellings(name, value)]
        texts, flags, self._finders = zip(*anchors, strict=True)
        patterns = [_NARROWED.get(text) or b"".join(rb"\x%02x" % c for c in text) for text in texts]
        self._scanner = Scanner(patterns, flags, literal=False)

    def find(self, data: bytes) -> list[Secret]:
        """In order. Those that overlap are joined, under the kind of the first."""
        hits = self._scanner.scan(data)
        found = [one for which, end in zip(*hits, strict=True) for one in self._finders[which](data, end)]
        joined: list[Secret] = []
        for one in sorted(found, key=lambda one: one.start):
            if joined and one.start <= joined[-1].end:
                joined[-1] = joined[-1]._replace(end=max(one.end, joined[-1].end))
            else:
                joined.append(one)
        return joined


_search_with = lru_cache(maxsize=4)(Search)


def search(env: Mapping[str, str] | None = None) -> Search:
    """The search for this process's environment as it is now, and for what `env` adds to a child's."""
    own = [(name, os.environb[name]) for name in _variables_to_read(tuple(os.environb))]
    return _search_with((*own, *((os.fsencode(k), os.fsencode(v)) for k, v in (env or {}).items())))
