"""Settings, from flags, then `DSH_STEWARD_*`, then `steward/config.toml`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import UsageError, describe

ENVIRONMENT_PREFIX = "DSH_STEWARD_"
MAX_FILE_BYTES = 1 << 20

Count = Annotated[int, Meta(ge=1, le=1_000_000_000)]
Span = Annotated[float, Meta(gt=0, le=1_000_000)]
Port = Annotated[int, Meta(ge=0, le=65_535)]


class WorkspaceLimits(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    max_sessions: Count | None = None
    max_age_days: Span | None = None
    idle_days: Span | None = None
    exclude: bool = False


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """docs/settings.md describes each."""

    version: Literal[1] = 1
    auto_archive: bool = False
    max_sessions: Count = 30
    max_age_days: Span = 30
    idle_days: Span | None = None
    spare_days: Annotated[float, Meta(ge=0, le=1_000_000)] = 7
    workspaces: dict[str, WorkspaceLimits] = {}
    delete_archived_after_days: Span | None = None
    empty_trash_after_days: Span | None = None
    max_removals_per_run: Count = 100
    max_inject_tokens: Count = 8000
    language: Literal["en", "zh"] = "en"
    model_tools: bool = False
    sessions_root: str | None = None
    storages_root: str | None = None
    redis_url: str | None = None
    threads: Annotated[int, Meta(ge=1, le=64)] = 6
    scan_seconds: Span | None = None
    job_expiry_hours: Span = 24
    processes_visible: bool | None = None
    panel_host: str = "127.0.0.1"
    panel_port: Port = 0
    metrics_host: str = "127.0.0.1"
    metrics_port: Port | None = None
    audit_file_mb: Span = 16
    audit_stream_length: Count = 100_000
    webhook_url: str | None = None
    webhook_secret: str | None = None


_FIELD_TYPES: dict[str, Any] = Settings.__annotations__
_QUOTING_HINT = (
    '; a name with more than ASCII letters, digits, - and _ needs quotes, as in [workspaces."笔记"]'
)
_PLAIN_TYPES = {"float": "a number", "int": "a whole number", "bool": "true or false", "str": "text"}
_SWITCH_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


class LiveSettings:
    """Follows the file. While that has a fault, the last good settings hold and `problem` names it."""

    def __init__(self, file: Path, flags: Mapping[str, object]) -> None:
        self._file = file
        self._flags = flags
        self._stamp = self._stamp_now()
        self._current = load(file, flags)
        self.problem: str | None = None
        # The flag or variable that wins over the file, by setting.
        self.fixed_by = {name: source for name, _, source in _overrides(flags)}

    def current(self) -> Settings:
        if (stamp := self._stamp_now()) != self._stamp:
            try:
                self._current, self.problem = load(self._file, self._flags), None
            except (UsageError, OSError) as error:
                self.problem = describe(error)
            self._stamp = stamp
        return self._current

    def _stamp_now(self) -> tuple[int, int, int] | None:
        try:
            found = os.stat(self._file)
        except OSError:  # loading says why
            return None
        return found.st_ino, found.st_size, found.st_ctime_ns


def load(file: Path, flags: Mapping[str, object]) -> Settings:
    """`flags` may hold other arguments too; None stands for one that was not given."""
    values = {name: checked(name, value, str(file)) for name, value in _read_file(file).items()}
    settings = Settings(
        **values | {name: checked(name, value, source) for name, value, source in _overrides(flags)}
    )
    if settings.redis_url and not settings.redis_url.startswith(("redis://", "rediss://", "unix://")):
        raise UsageError("redis_url must start with redis://, rediss:// or unix://")
    if settings.webhook_url and not settings.webhook_url.startswith(("http://", "https://")):
        raise UsageError("webhook_url must start with http:// or https://")
    if settings.webhook_url and not settings.webhook_secret:
        raise UsageError("webhook_url needs webhook_secret, with which each delivery is signed")
    return settings


def _overrides(flags: Mapping[str, object]) -> Iterator[tuple[str, object, str]]:
    """Each name with its value and its source. A later one wins."""
    for variable, text in os.environ.items():
        if variable.startswith(ENVIRONMENT_PREFIX) and text.strip():
            yield variable.removeprefix(ENVIRONMENT_PREFIX).lower(), text.strip(), variable
    for name in _FIELD_TYPES:
        if flags.get(name) is not None:
            yield name, flags[name], "--" + name.replace("_", "-")


def _read_file(file: Path) -> dict[str, Any]:
    if not durable.exists(file):
        return {}
    import tomllib

    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{file} is nested too deeply") from None
    except ValueError as error:
        raise UsageError(
            f"{file} is not valid TOML: {error}{_QUOTING_HINT * ('key' in str(error))}"
        ) from None


def checked(name: str, value: object, source: str) -> Any:
    if name not in _FIELD_TYPES:
        raise UsageError(f"{source}: unknown setting {name!r}{_suggestion(name, _FIELD_TYPES)}")
    expected = _FIELD_TYPES[name]
    if isinstance(value, str) and expected in (bool, bool | None):
        value = _SWITCH_WORDS.get(value.lower(), value)
    if name == "workspaces" and isinstance(value, dict):
        return {
            key: _converted(each, WorkspaceLimits, f"the workspace {key!r}", source)
            for key, each in value.items()
        }
    return _converted(value, expected, name, source)


def _converted(value: object, expected: Any, name: str, source: str) -> Any:
    try:
        return msgspec.convert(value, expected, strict=False)
    except msgspec.ValidationError as error:
        cause = re.sub(r"`(\w+)( \| null)?`", lambda found: _PLAIN_TYPES.get(found[1], found[0]), str(error))
        raise UsageError(f"{source}: bad value for {name}: {cause}") from None


def _suggestion(name: str, names: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"; did you mean {close[0]!r}?" if close else "; docs/settings.md lists them"
