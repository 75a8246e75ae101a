"""Finds likely credentials in a transcript by their shape. Nothing is verified over the network.

The patterns work on bytes, so a Chinese character beside a key is no part of it. Each starts with a
literal, which `re` finds quickly, and each run is bounded, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

MAX_LENGTH = 16_384  # of any match, so a reader of a stream must overlap its pieces by this much

_NAMED_VALUE = r"""(?:\\?["'])?[ ]?[:=][ ]?(?:\\?["'])?(?P<secret>[A-Za-z0-9/+_-]{24,256}+)(?![.(])"""

# A match counts only at the start of a word: "disk-…" holds no key. With a group, that is the secret.
_SHAPES = {
    "model API key": (
        r"sk-(?:[A-Za-z0-9]{32,256}|[A-Za-z]{2,10}-(?=[\w-]{0,256}?[A-Z0-9]{2})[\w-]{32,256})",
        r"xai-[A-Za-z0-9]{60,100}",
        r"gsk_[A-Za-z0-9]{48,60}",
        r"pplx-[A-Za-z0-9]{48,60}",
        r"nvapi-[\w-]{60,80}",
        r"r8_[A-Za-z0-9]{37}",
        r"tvly-(?:[a-z]{3,4}-)?[A-Za-z0-9]{32,64}",
    ),
    "GitHub token": (r"gh[pousr]_\w{36,255}", r"github_pat_\w{22,255}"),
    "GitLab token": (
        r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-[\w-]{20,255}",
        r"GR1348941[\w-]{20,50}",
    ),
    "Google key": (r"AIza[\w-]{35}", r"GOCSPX-[\w-]{28}", r"ya29\.[\w.-]{50,2048}"),
    "Hugging Face token": (r"hf_[A-Za-z0-9]{30,64}",),
    "npm token": (r"npm_[A-Za-z0-9]{36,64}", r"_authToken=[ ]?(?P<secret>[\w-]{36,64})"),
    "PyPI token": (r"pypi-AgE[\w-]{70,2048}",),
    "Docker token": (r"dckr_pat_[\w-]{27,64}",),
    "AWS key": (r"A(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])[A-Z0-9]{16}\b",),
    "Alibaba Cloud key": (r"LTAI[A-Za-z0-9]{12,24}\b",),
    "Tencent Cloud key": (r"AKID[A-Za-z0-9]{32}\b",),
    "Azure storage key": (r"AccountKey=(?P<secret>[A-Za-z0-9+/=]{88})",),
    "DigitalOcean token": (r"do[opr]_v1_[0-9a-f]{64}",),
    "Slack token": (
        r"xox[abposr]-\d[\w-]{10,255}",
        r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/\w{1,64}",
    ),
    "Stripe key": (r"sk_live_[A-Za-z0-9]{24,255}", r"rk_live_[A-Za-z0-9]{24,255}"),
    "SendGrid key": (r"SG\.[\w-]{22}\.[\w-]{43}",),
    "Twilio key": (r"SK[0-9a-f]{32}\b", r"AC[0-9a-f]{32}\b"),
    "JSON Web Token": (r"eyJ[\w-]{8,1024}+\.eyJ[\w-]{8,8192}+\.[\w-]{0,2048}",),
}
# These count wherever they stand.
_INNER_SHAPES = {
    "private key": (
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----)){0,16000}+-----END [A-Z0-9 ]{1,40}-----|[A-Za-z0-9+/=\s\\]{0,16000})",
        r"PuTTY-User-Key-File-\d:[\w\s:+/=@.-]{0,16000}",
    ),
    "password in a URL": (r"://[^\s:/?#@\[\]\"\\$<{]{0,128}+:(?P<secret>[^\s:/?#@\[\]\"\\$<{*]{3,256}+)@",),
    "Telegram bot token": (r":AA(?<=\d{8}:AA)[\w-]{33}",),
    "Discord bot token": (r"\.G(?<=[\w-]{23}\.G)[\w-]{5}\.[\w-]{27,40}",),
}
# These have no shape of their own, so the value must also look random.
_NAMED_SHAPES = {
    "bearer token": (r"Bearer (?P<secret>[\w.~+/-]{24,4096})",),
    "named secret": tuple(
        name + _NAMED_VALUE
        for name in (
            "_(?:KEY|TOKEN|SECRET)",
            "_(?:secret|token|(?:(?<=api_)|(?<=access_))key)",
            "apiKey",
            "PASSWORD",
            "Password",
            "password",
        )
    ),
}

# People choose these, so any value counts that is plainly a literal, and not a variable or a type.
_QUOTED = r"""(?P<quote>\\*+["'])(?P<quoted>[!#-&(-\[\]-~]{4,256}+)(?P=quote)"""
_BARE = r"[\w!#%*+./:=?@^~-][\w!#$%*+./:=?@^~-]{3,255}+(?![(\[{<$])"
_WITH_DIGIT = rf"(?=[^\s0-9\\\"',;&]{{0,255}}+[0-9])(?P<mixed>{_BARE})"
_GIVEN = rf"""(?:\\*+["'])?(?:[ ]?[:=][ ]?|[ ]is:?[ ])(?:{_QUOTED}|{_WITH_DIGIT})"""
_PASSWORDS = (
    rf"(?:PASS(?:WORD|WD|PHRASE|(?<=_PASS))|PWD(?<=_PWD))(?:{_GIVEN}|(?:=|:[ ])(?P<bare>{_BARE}))",
    rf"ass(?<=[Pp]ass)(?:word|wd|phrase)(?:{_GIVEN}|=(?P<bare>{_BARE})(?=[;&]))",
    rf"--password[ ](?:{_QUOTED}|{_WITH_DIGIT})",
    rf"密码(?:是|为|：|:|=){{1,2}}[ ]?(?:{_QUOTED}|{_WITH_DIGIT})",
)
_PLACEHOLDER = re.compile(
    rb"[<{]|\$[{(]|\$[a-z_]+\Z|%[(s]|%\w+%\Z|(?:\W*|x+|(?:[a-z_]\w*\.)+[a-z_]+|true|false|null|none|undefined"
    rb"|string\W?|secret(?:str)?|(?:your[\w-]*|[a-z_]+_|new|old)?pass(?:word|wd|phrase)?(?:[_-]here)?|change_?me)\Z",
    re.IGNORECASE,
)

# What may stand before a word: no letter or digit, or an escape of JSON, a URL or a terminal.
_WORD_START = re.compile(rb"(?:\A|[^A-Za-z0-9]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-Fa-f]{2}|\[[\d;]*m)\Z")
_LOOK_BACK = 16
_RANDOM = re.compile(rb"(?:.*?(?:[0-9][A-Za-z])){3}")


class Found(NamedTuple):
    start: int
    end: int
    kind: str


def find(text: bytes) -> Iterator[Found]:
    """In no particular order. `text` is UTF-8, and may be JSON."""
    for kind, pattern in _patterns():
        at = 0
        while match := pattern.search(text, at):
            start, end = match.span(match.lastgroup or 0)
            if _counts(kind, match):
                yield Found(start, end, kind)
                at = match.end()
            else:
                at = match.start() + 1


def masked(text: str) -> str:
    """With each likely credential replaced by the name of its kind."""
    data, kept, at = text.encode(errors="replace"), [], 0
    for start, end, kind in sorted(find(data)):
        if start >= at:
            kept += [data[at:start], f"[masked {kind}]".encode()]
        at = max(at, end)
    return b"".join([*kept, data[at:]]).decode(errors="replace")


def _counts(kind: str, match: re.Match[bytes]) -> bool:
    if kind == "password":
        return _PLACEHOLDER.match(match[match.lastgroup or 0]) is None
    if kind in _NAMED_SHAPES:
        return _RANDOM.match(match["secret"]) is not None
    before = match.string[max(match.start() - _LOOK_BACK, 0) : match.start()]
    return kind in _INNER_SHAPES or _WORD_START.search(before) is not None


@cache
def _patterns() -> list[tuple[str, re.Pattern[bytes]]]:
    shapes = _SHAPES | _INNER_SHAPES | _NAMED_SHAPES | {"password": _PASSWORDS}
    return [(kind, re.compile(pattern.encode())) for kind, patterns in shapes.items() for pattern in patterns]
