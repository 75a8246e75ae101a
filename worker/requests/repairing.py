"""Requests for the doctor."""

from dsh_steward.worker.requests.base import Base, Names


class Repair(Base, frozen=True, tag="repair"):
    ids: Names = []  # with none, the whole home
    upgrade: bool = False  # also what only a dsh newer than 0.1.1 refuses


Request = Repair
Task = Request
