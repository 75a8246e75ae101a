"""Requests that create a conversation or add to one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dsh_steward.worker.core.settings import Count
from dsh_steward.worker.requests.base import Base, Name, Seq

MAX_PICKS = 10_000


class Pick(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    session: Name
    seq: Seq
    log_version: Seq | None = None  # an upgrade renumbers events; None means the current log


class Relocate(Base, frozen=True, tag="relocate"):
    picks: Annotated[list[Pick], Meta(max_length=MAX_PICKS)]
    to: Name | None = None
    into: Name | None = None
    title: Name | None = None
    basket: Name | None = None  # the picks leave this basket once they are delivered
    language: Literal["en", "zh"] | None = None
    max_tokens: Count | None = None


class New(Base, frozen=True, tag="new"):
    directory: Name
    title: Name | None = None
    preset: Name | None = None
    first_message: Annotated[str, Meta(min_length=1, max_length=1_000_000)] | None = None
    blank: bool = False  # as dsh makes one: hidden in the sidebar until its first prompt
    like: Name | None = None  # a session whose preset it takes, and whose permission it never exceeds


class Rename(Base, frozen=True, tag="rename"):
    id: Name
    title: Annotated[str, Meta(max_length=4096)]


Request = Relocate | New | Rename
Task = Request
