import hashlib

import pytest

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import attachments
from dsh_steward.worker.dsh.attachments import Attachment, AttachmentStore
from dsh_steward.worker.dsh.log import Log
from tests.support import belongings, homes


def named_by(home, session):
    with Log(home.log(session)) as log:
        return attachments.of_log(log)


def test_a_log_names_its_images_and_files_but_not_those_that_a_message_only_quotes(home):
    image, file = belongings.png(1), b"notes"
    quoted = homes.lines([belongings.store_image(home, belongings.png(2))]).decode()
    parts = belongings.store_image(home, image), belongings.store_file(home, file)
    session = belongings.add_with(home, *parts, *parts, prompt=f"{quoted} \ud83d")
    assert [AttachmentStore(home.root).path(each) for each in named_by(home, session)] == [
        belongings.stored_image(home, image),
        belongings.stored_file(home, file),
    ]


@pytest.mark.parametrize(
    "fault",
    [{"name": name} for name in ("..", "../x", "a\\b", "", "a\0", "\ud83d", "长" * 86, None)]
    + [{"attachmentId": "sha256:../../x"}, {"attachmentId": 7}],
)
def test_a_reference_that_dsh_would_refuse_gives_no_path(home, fault):
    part = belongings.store_file(home, b"notes")
    part["attachment"] |= fault
    assert named_by(home, belongings.add_with(home, part)) == []


def test_a_file_is_stored_as_dsh_stores_it_and_only_if_it_matches_its_digest(home):
    store, digest = AttachmentStore(home.root), hashlib.sha256(b"notes").hexdigest()
    first, second = Attachment(digest, "file", "a.txt"), Attachment(digest, "file", "b.txt")
    with pytest.raises(Refusal, match="does not match"):
        store.add(first, [b"other"])
    assert store.size(first) is None and not any(path.is_file() for path in store.root.rglob("*"))
    assert store.add(first, [b"no", b"tes"]) and store.add(second, [b"notes"]) and not store.add(first, [])
    stored = belongings.stored_file(home, b"notes", "b.txt")
    assert (stored.read_bytes(), stored.stat().st_nlink, stored.stat().st_mode & 0o777) == (
        b"notes",
        3,
        0o400,
    )
