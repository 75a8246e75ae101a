"""Tells a dsh by its command line, however it was started."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

_PROGRAM = re.compile(
    r"(dsh(-desktop)?(\.[cm]?js|\.exe)?|dsh-jsonrpc-agent.*|deepseek[-_ ]?harness([-_].*|\.exe)?)$",
    re.IGNORECASE,
)
_INTERPRETER = re.compile(r"(node(js)?|bun|deno|tsx|electron|python[\d.]*)$", re.IGNORECASE)
_PACKAGE = re.compile(r"@deepseek-ai[/+]dsh([/@]|$)|/apps/cli/(lib|src)/bin\.[jt]s$")
_PM2_WRAPPER = re.compile(r"/pm2/lib/ProcessContainer\w*\.js$")
_TSX_WRAPPER = re.compile(r"/(tsx|tsx/dist/cli\.mjs)$")
_OPTIONS_WITH_VALUE = frozenset(
    {
        "-r",
        "--require",
        "--import",
        "--loader",
        "--experimental-loader",
        "--env-file",
        "-C",
        "--conditions",
        "-W",
        "-X",
    }
)
_STOCK_CONFIGURATION = "/deepseek_harness_runtime/runtime/cordis.yml"


@lru_cache(maxsize=4096)
def may_be_dsh(command: tuple[str, ...]) -> bool:
    """A quick look, for every process on the machine. The rest depends on its folder and environment."""
    script = _script(_words(command)[1:])
    return bool(
        is_dsh(command, {}, "/") or _PM2_WRAPPER.search(script) or script.endswith(("bin.js", "bin.ts"))
    )


def is_dsh(command: Sequence[str], environment: Mapping[str, str], cwd: str) -> bool:
    words = _words(command)
    if any(word.startswith("--type=") for word in words):  # one of Electron's helpers, which hold nothing
        return False
    if not _INTERPRETER.match(os.path.basename(words[0])):
        return _PROGRAM.match(os.path.basename(words[0])) is not None
    script = _script(words[1:])
    if _PM2_WRAPPER.search(script):
        script = environment.get("pm_exec_path", "")
    path = os.path.normpath(os.path.join(cwd, script))
    return bool(script and (_PROGRAM.match(os.path.basename(script)) or _PACKAGE.search(path)))


def place(command: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """The home, or the sessions root, that a dsh uses. None if that cannot be told."""
    program = os.path.basename(_words(command)[0]).lower()
    if program.startswith("dsh-jsonrpc-agent"):  # 0.1.1 has no home
        is_stock = environment.get("DSH_CORDIS_CONFIG", "").endswith(_STOCK_CONFIGURATION)
        return environment.get("DSH_SESSION_ROOT") or (".sessions" if is_stock else None)
    home = environment.get("DSH_HOME", "").strip()
    if not home and ("desktop" in program or "deepseek harness" in program):
        return None  # the desktop app may choose its home after it has started
    home = home or "~/.dsh"
    if home.startswith("~"):
        if "HOME" not in environment:
            return None
        home = environment["HOME"] + home[1:]
    return home


def _words(command: Sequence[str]) -> list[str]:
    """A process that sets its title, as pm2's and Electron's do, has its whole command in one word."""
    first, *rest = filter(None, command) if any(command) else [""]
    if not rest and (_INTERPRETER.match(os.path.basename(first.partition(" ")[0])) or " --type=" in first):
        return first.split(" ")
    return [first, *rest]


def _script(arguments: list[str]) -> str:
    """Later words are the script's own arguments, and may name a dsh without being one."""
    remaining = iter(arguments)
    for word in remaining:
        if word in _OPTIONS_WITH_VALUE:
            next(remaining, None)
        elif not word.startswith("-") and word != "run" and not _TSX_WRAPPER.search(word):
            return word
    return ""
