-- The attachments of erased sessions, until each is removed or found to belong to another.
CREATE TABLE loose_attachments (digest TEXT PRIMARY KEY) WITHOUT ROWID;

-- What a job that moves a project does besides moving its sessions, which is also how to undo that.
CREATE TABLE project_moves (
    job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    plan TEXT NOT NULL
) WITHOUT ROWID;
