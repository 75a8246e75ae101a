"""Requests for the doctor."""

from dsh_steward.worker.requests.base import Base


class Repair(Base, frozen=True, tag="repair"):
    pass


Request = Repair
Task = Request
