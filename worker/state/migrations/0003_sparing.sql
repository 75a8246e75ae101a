-- A restore or a move no longer counts as activity: it spares a session for a time.

ALTER TABLE known RENAME TO last_seen;
ALTER TABLE last_seen RENAME COLUMN touched_at TO spared_at;
ALTER TABLE last_seen RENAME COLUMN unswept TO is_new; -- it was created, and no sweep has been asked for
ALTER TABLE last_seen ADD COLUMN blank_bytes INTEGER; -- the log's size, while the session is blank
UPDATE last_seen SET is_new = 0;

DROP INDEX known_archived;
DROP INDEX known_touched;
DROP INDEX known_unswept;
CREATE INDEX last_seen_archived ON last_seen (archived_at) WHERE archived_at IS NOT NULL;
CREATE INDEX last_seen_spared ON last_seen (spared_at) WHERE spared_at IS NOT NULL;
CREATE INDEX last_seen_new ON last_seen (is_new) WHERE is_new;
CREATE INDEX last_seen_blank ON last_seen (blank_bytes) WHERE blank_bytes IS NOT NULL
