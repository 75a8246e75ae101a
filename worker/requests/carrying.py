"""Requests that carry conversations out of this home and into it."""

from dsh_steward.worker.requests.base import Base, Name, Names


class AddProject(Base, frozen=True, tag="add_project"):
    directory: Name


class RemoveProject(Base, frozen=True, tag="remove_project"):
    directory: Name


class SyncProject(Base, frozen=True, tag="sync_project"):
    directory: Name
    trust: Names = []  # import these although they run with wider permissions
    allow_secrets: Names = []  # export these although they seem to hold a credential


Request = AddProject | RemoveProject | SyncProject
Task = Request
