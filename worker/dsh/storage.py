"""The JSON documents under `storages/`. Unknown fields and lone surrogates survive an edit."""

import codecs
import json
from pathlib import Path
from typing import Any

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal

Document = dict[str, Any]


class UnreadableStorage(Refusal):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}; it is left as it is (see `dsh-steward doctor`)")
        self.path = path
        self.cause = cause


def read(path: Path) -> Document | None:
    try:
        return parse(path, path.read_bytes())
    except FileNotFoundError:
        return None


def parse(path: Path, content: bytes) -> Document:
    try:
        document = json.loads(content.decode())
    except (ValueError, RecursionError):
        has_mark = content.startswith(codecs.BOM_UTF8)
        cause = (
            "starts with a byte-order mark" if has_mark else "is not valid JSON" if content else "is empty"
        )
        raise UnreadableStorage(path, cause) from None
    if not isinstance(document, dict):
        raise UnreadableStorage(path, "is not a JSON object")
    return document


def write(path: Path, document: Document) -> None:
    durable.make_directory(path.parent)
    durable.replace_file(path, json.dumps(document).encode() + b"\n")


def table(document: Document, name: str, path: Path) -> Document:
    tables = document.get("tables")
    rows = tables.setdefault(name, {}) if isinstance(tables, dict) else None
    if not isinstance(rows, dict) or not all(isinstance(row, dict) for row in rows.values()):
        raise UnreadableStorage(path, f"has no valid table {name!r}")
    return rows
