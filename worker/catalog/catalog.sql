-- One row for each session folder. Everything here can be read again from the logs.

CREATE TABLE sessions (
    folder TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    log TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    folder_time INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    cwd TEXT,
    parent TEXT,
    kind TEXT NOT NULL CHECK (kind IN ('conversation', 'blank', 'subagent')),
    created_at INTEGER,
    last_active INTEGER,
    title TEXT,
    messages INTEGER NOT NULL,
    torn INTEGER NOT NULL,
    fault TEXT,
    problem TEXT,
    forked_from TEXT,
    checksum INTEGER NOT NULL -- SQLite has none, and would give out a spoilt value as it is
);
CREATE INDEX sessions_by_id ON sessions (id, created_at);
CREATE INDEX sessions_by_log ON sessions (log);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_stamp ON sessions (stamp); -- summed, to see whether anything has changed
CREATE INDEX sessions_by_cwd ON sessions (cwd);
CREATE INDEX sessions_by_fork ON sessions (forked_from) WHERE forked_from IS NOT NULL;
CREATE INDEX sessions_that_are_blank ON sessions (id, bytes) WHERE kind = 'blank';
CREATE INDEX sessions_with_faults ON sessions (fault) WHERE fault IS NOT NULL;

-- Apart from the rest, so that listing does not have to page through it.
CREATE TABLE details (
    folder TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    detail BLOB NOT NULL,
    checksum INTEGER NOT NULL
)
