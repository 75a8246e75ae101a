-- The text of every message. Everything here can be read again from the logs.

CREATE TABLE logs (
    session TEXT PRIMARY KEY,
    log TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    bookmark BLOB
) WITHOUT ROWID;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    role TEXT NOT NULL,
    time INTEGER NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (session, seq)
);

-- Trigrams need no word breaks, so Chinese, identifiers and punctuation all match as typed.
-- Without positions the index is a third of the size; a match is confirmed against the text.
CREATE VIRTUAL TABLE grams USING fts5 (
    text, content = messages, content_rowid = id, tokenize = trigram, detail = none, columnsize = 0
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (grams, row)
