-- Jobs on one session keep their order, and each stored request says which format it has.

ALTER TABLE jobs ADD COLUMN request_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE jobs ADD COLUMN checksum INTEGER; -- of the request, to tell a repeat from a reused id
ALTER TABLE jobs ADD COLUMN closes_terminals INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_cause ON jobs (cause, finished_at);

ALTER TABLE tasks DROP COLUMN sent_at;
ALTER TABLE tasks ADD COLUMN request_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE tasks ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN position INTEGER NOT NULL DEFAULT 0; -- its job's place in the order asked
ALTER TABLE tasks ADD COLUMN needs TEXT NOT NULL DEFAULT 'all'; -- of its sessions, to start: all, any or none
ALTER TABLE tasks ADD COLUMN is_last INTEGER NOT NULL DEFAULT 0; -- it waits for the job's other tasks

UPDATE tasks SET
    kind = iif(json_valid(request), ifnull(json_extract(request, '$.kind'), ''), ''),
    position = (SELECT rowid FROM jobs WHERE id = tasks.job);

CREATE INDEX tasks_in_order ON tasks (kind, position);
CREATE INDEX tasks_by_position ON tasks (position);

CREATE TABLE task_sessions (
    session TEXT NOT NULL,
    position INTEGER NOT NULL,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name TEXT NOT NULL, -- as the request spells it
    PRIMARY KEY (session, position, task, name)
) WITHOUT ROWID;
CREATE INDEX task_sessions_by_task ON task_sessions (task);

INSERT OR IGNORE INTO task_sessions
SELECT ifnull(whole.id, named.value), position, tasks.id, named.value
FROM tasks, json_tree(iif(json_valid(request), request, '{}')) AS named
LEFT JOIN known AS whole ON whole.id GLOB 'session-' || named.value || '*'
WHERE named.type = 'text' AND (named.path = '$.ids' OR named.fullkey IN ('$.id', '$.into'))
