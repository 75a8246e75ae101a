"""What all requests share."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_IDS = 200_000

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Name], Meta(max_length=MAX_IDS)]
JobId = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]
Seq = Annotated[int, Meta(ge=0, lt=2**53)]


class Base(Struct, frozen=True, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class ForIds(Base, frozen=True):
    """A request that gives a result for each id."""

    ids: Names
