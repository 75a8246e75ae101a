"""Requests that carry conversations out of this home and into it."""

from typing import Annotated

from msgspec import Meta

from dsh_steward.worker.requests.base import Base, ForIds, Name, Names

MAX_MAPPINGS = 1000


class Export(Base, frozen=True, tag="export"):
    out: Name  # an absolute path that ends in .zip
    ids: Names = []
    all: bool = False
    overwrite: bool = False


class Import(Base, frozen=True, tag="import"):
    file: Name  # an absolute path
    to: Name | None = None  # the folder for every new conversation
    map: Annotated[dict[Name, Name], Meta(max_length=MAX_MAPPINGS)] = {}  # or a new path for each old one
    trust: bool = False  # keep their permissions, and take in what `doctor` would have to repair


class AddProject(Base, frozen=True, tag="add_project"):
    directory: Name
    chosen_only: bool = False  # export only the conversations that are included by name


class RemoveProject(Base, frozen=True, tag="remove_project"):
    directory: Name


class SyncProject(Base, frozen=True, tag="sync_project"):
    directory: Name
    trust: Names = []  # let these keep wider permissions than this home's default
    allow_secrets: Names = []  # export these although they seem to hold a credential


class IncludeInProject(ForIds, frozen=True, tag="include_in_project"):
    allow_secrets: bool = False


class ExcludeFromProject(ForIds, frozen=True, tag="exclude_from_project"):
    pass


Request = Export | Import | AddProject | RemoveProject | SyncProject | IncludeInProject | ExcludeFromProject
Task = Request
