"""Ways to break a home. Each takes the home and the id of a session in it."""

from tests.support import homes


def rewrite(home, session, path=None, **changes):
    header, body = homes.split_header(home.log(session))
    (path or home.log(session)).write_bytes(home.stored(homes.lines([header | changes])) + body)


def elsewhere(home, name="--elsewhere--"):
    (home.sessions / name).mkdir(exist_ok=True)
    return home.sessions / name


def in_two_projects(home, session):
    cwd = home.project("other")
    copy = home.sessions / homes.folder_of(cwd, session)
    header, body = homes.split_header(home.log(session))
    copy.mkdir(parents=True)
    (copy / home.log(session).name).write_bytes(homes.frame(homes.lines([header | {"cwd": cwd}])) + body)


def plain_among_compressed(home, session):
    log = home.log(session)
    log.with_suffix("").write_bytes(homes.lines(homes.read_rows(log)))
    log.unlink()


def edit_registry(change):
    def damage(home, session):
        registry = home.registry()
        change(registry, session)
        home.save_registry(registry)

    return damage


def listed_twice(registry, session):
    next(iter(registry["tables"]["workspaces"].values()))["sessionIds"].append(session)


def one_frame(home, session):
    home.log(session).write_bytes(homes.frame(homes.lines(homes.read_rows(home.log(session)))))


def behind_link(home, folder):
    outside = home.base / f"outside{folder.name}"
    folder.rename(outside)
    folder.symlink_to(outside)


def add_bytes(addition):
    return lambda home, session: home.log(session).write_bytes(home.log(session).read_bytes() + addition)


def flip_last_byte(home, session):
    data = home.log(session).read_bytes()
    home.log(session).write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


FATAL = {
    "one id in two projects": in_two_projects,
    "cwd does not match the path": lambda home, s: home.folder(s).rename(elsewhere(home) / s),
    "id does not match the path": lambda home, s: home.folder(s).rename(
        home.folder(s).with_name("session-other")
    ),
    "a log in a dot directory": lambda home, s: home.folder(s).rename(elsewhere(home, ".trash") / s),
    "a log directly in a project": lambda home, s: home.log(s).rename(
        home.folder(s).parent / f"{s}.jsonl.zstd"
    ),
    "plain and compressed logs": plain_among_compressed,
    "version differs from the name": lambda home, s: home.log(s).rename(
        home.folder(s) / "session.v3.jsonl.zstd"
    ),
    "a retired header key": lambda home, s: rewrite(home, s, sandboxMode="read-only"),
    "an id listed twice": edit_registry(listed_twice),
    "a workspace not in workspaceIds": edit_registry(
        lambda registry, _: registry["global"]["workspaceIds"].pop()
    ),
    "part of global is missing": edit_registry(lambda registry, _: registry["global"].pop("initialized")),
    "a registry with a byte-order mark": lambda home, _: home.registry_file.write_text(
        home.registry_file.read_text(), "utf-8-sig"
    ),
    "an empty registry": lambda home, _: home.registry_file.write_text(""),
}

# Each with the kind that the doctor must name.
MENDABLE = {
    "shared-frame": one_frame,
    "unknown-key": lambda home, s: rewrite(home, s, colour="red"),
    "linked": lambda home, s: behind_link(home, home.folder(s)),
    "linked project": lambda home, s: behind_link(home, home.folder(s).parent),
    "torn": lambda home, s: home.log(s).write_bytes(home.log(s).read_bytes()[:-3]),
    "zero-tail": add_bytes(bytes(300)),
    "old-generation": lambda home, s: rewrite(
        home, s, home.folder(s) / "session.v3.jsonl.zstd", version=3, cwd="/was"
    ),
}

NOTHING_READABLE = {
    "no-header empty": lambda home, s: home.log(s).write_bytes(b""),
    "no-header garbage": lambda home, s: home.log(s).write_bytes(b"not a log at all"),
}

# Each name begins with the kind that the doctor must give.
IN_THE_LOG = {
    "no-header events alone": lambda home, s: home.log(s).write_bytes(home.body(s)),
    "no-header bad time": lambda home, s: rewrite(home, s, createdAt="yesterday"),
    "no-header plain text": lambda home, s: home.log(s).write_bytes(
        homes.lines(homes.read_rows(home.log(s)))
    ),
    "bad-frame checksum": flip_last_byte,
    "bad-frame junk": add_bytes(b"junk where a frame belongs"),
    "bad-event junk": add_bytes(homes.frame(b"{not json\n")),
    "bad-event wrong type": add_bytes(homes.frame(b'{"type":"turn/start","seq":"8","data":{}}\n')),
    "bad-event no final newline": add_bytes(homes.frame(b'{"type":"turn/start"')),
    "bad-seq repeat": add_bytes(homes.frame(homes.lines(homes.rows(homes.titled("kept"), 1, 0)))),
    "bad-seq gap": add_bytes(homes.frame(homes.lines(homes.rows(homes.titled("kept"), 99, 0)))),
}
UNOPENABLE = NOTHING_READABLE | IN_THE_LOG


def edit_rows(home, session, change):
    """`change` takes the events, and the result has one frame for each."""
    header, *events = homes.read_rows(home.log(session))
    change(events)
    home.log(session).write_bytes(b"".join(home.stored(homes.lines([row])) for row in (header, *events)))
