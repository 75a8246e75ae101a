"""Decodes the lines after the header, for every format version."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from dsh_steward.worker.core.clock import LATEST_MS
from dsh_steward.worker.dsh.damage import Damage, Fault

T = TypeVar("T")
Number = Annotated[int, Meta(ge=-1, lt=2**53)]

# Matches escaped backslashes and whole pairs too, so that only a lone half reaches the group.
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class Event(Struct, gc=False):
    """One row. Versions 0 and 1 pack a run of chunks into a row with `seq0` and no `seq`."""

    type: str
    data: Raw
    seq: Number = -1
    seq0: Number = -1
    time: Annotated[int, Meta(ge=0, le=LATEST_MS)] = 0
    surface_op: Raw = msgspec.field(default=Raw(), name="surfaceOp")

    @property
    def is_copy(self) -> bool:
        """Whether it replaces earlier messages for the model alone, as a compaction's summary does."""
        return bytes(self.surface_op).startswith(b"{")


def lenient(decode: Callable[[Any], T]) -> Callable[[bytes | Raw], T]:
    """JavaScript writes lone surrogates, which msgspec rejects. They are read as U+FFFD."""

    def decode_leniently(text: bytes | Raw) -> T:
        try:
            try:
                return decode(text)
            except ValueError:
                mended = bytes(text).decode("utf-8", "replace")
                return decode(_SURROGATES.sub(lambda found: "\ufffd" if found[1] else found[0], mended))
        except msgspec.ValidationError:
            raise Damage(Fault.BAD_EVENT, "an event has a missing or wrongly typed value") from None
        except ValueError:
            raise Damage(Fault.BAD_EVENT, "a line is not JSON") from None
        except RecursionError:
            raise Damage(Fault.OVER_LIMIT, "an event is nested too deeply") from None

    return decode_leniently


def reader(shape: type[T]) -> Callable[[bytes | Raw], T]:
    return lenient(msgspec.json.Decoder(shape).decode)


_read_block = lenient(msgspec.json.Decoder(Event).decode_lines)
_read_line = reader(Event)


def decode(blocks: Iterable[bytes]) -> Iterator[Event]:
    """Every event up to the first bad line, at which it raises."""
    return chain.from_iterable(map(_decode_block, blocks))


def _decode_block(block: bytes) -> Iterable[Event]:
    with suppress(Damage):
        if len(events := _read_block(block)) == block.count(b"\n"):
            return events
    return map(_read_line, block[:-1].split(b"\n"))
