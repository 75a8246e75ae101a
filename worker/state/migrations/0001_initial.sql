-- What cannot be rebuilt from the home. Times are epoch milliseconds.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT INTO meta VALUES ('salt', lower(hex(randomblob(16))));

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    request TEXT NOT NULL,
    cause TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    total INTEGER,
    cancelled INTEGER NOT NULL DEFAULT 0,
    stopped_as TEXT, -- the outcome, if a task was given up as a whole
    outcome TEXT CHECK (outcome IN ('done', 'refused', 'failed', 'cancelled', 'expired')),
    error TEXT,
    finished_at INTEGER,
    CHECK ((outcome IS NULL) = (finished_at IS NULL))
);
CREATE INDEX jobs_by_age ON jobs (created_at);

-- The parts of a job that are still to do. A job ends when its last task is removed.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    request TEXT NOT NULL,
    due_at INTEGER NOT NULL DEFAULT 0,
    sent_at INTEGER,
    starts INTEGER NOT NULL DEFAULT 0,
    waiting_for TEXT
);
CREATE INDEX tasks_by_job ON tasks (job);

CREATE TABLE results (
    job TEXT NOT NULL,
    id TEXT NOT NULL,
    outcome TEXT NOT NULL CHECK (outcome IN ('done', 'refused', 'failed')),
    result TEXT NOT NULL,
    UNIQUE (job, id)
);

-- Changes that are decided and not yet complete. Inserting a row is the commit point.
CREATE TABLE journal (id TEXT PRIMARY KEY, entry TEXT NOT NULL);

-- Audit records on their way to the audit file.
CREATE TABLE outbox (position INTEGER PRIMARY KEY, id TEXT NOT NULL, record TEXT NOT NULL);

-- Each session as it was last seen, to tell what changed outside this tool.
CREATE TABLE known (
    id TEXT PRIMARY KEY,
    archived_at INTEGER,
    touched_at INTEGER,
    unswept INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX known_archived ON known (archived_at) WHERE archived_at IS NOT NULL;
CREATE INDEX known_touched ON known (touched_at) WHERE touched_at IS NOT NULL;
CREATE INDEX known_unswept ON known (unswept) WHERE unswept;

-- Standing conditions that were audited once and are not audited again while they last.
CREATE TABLE alarms (scope TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID;

CREATE TABLE picks (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    basket TEXT NOT NULL,
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    log_version INTEGER NOT NULL,
    UNIQUE (basket, session, seq)
);

CREATE TABLE projects (path TEXT PRIMARY KEY) WITHOUT ROWID;

-- A row outlives its session, which is how a deleted one is kept from coming back.
CREATE TABLE carried (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    session TEXT NOT NULL,
    mirrored INTEGER NOT NULL,
    pairing TEXT NOT NULL,
    PRIMARY KEY (project, session)
) WITHOUT ROWID
