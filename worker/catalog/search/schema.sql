-- The text of every conversation. Everything here can be read again from the logs.

CREATE TABLE logs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    stamp INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    last_time INTEGER NOT NULL, -- of its last entry
    title_seq INTEGER NOT NULL, -- of its present title; earlier ones stay in the chunks
    source TEXT, -- the session that it was forked from
    own_seq INTEGER NOT NULL, -- what comes before this is inherited from the source
    position BLOB -- where reading goes on
);
CREATE INDEX logs_by_time ON logs (last_time, stamp);

-- A run of one log's entries. Apart from its text, so that finding a word's logs reads few pages.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL
);
CREATE INDEX chunks_by_log ON chunks (log);
CREATE TABLE texts (chunk INTEGER PRIMARY KEY, packed BLOB NOT NULL);

-- A row for each chunk. It only narrows a search: each match is confirmed against the text.
CREATE VIRTUAL TABLE words USING fts5 (said, other, title, content = '', tokenize = ascii);
INSERT INTO words (words, rank) VALUES ('hashsize', 16000000); -- bytes gathered before a segment is written
CREATE VIRTUAL TABLE distinct_words USING fts5vocab (words, row);

-- Lists that together hold every word above. One that is NULL says that some words are missing.
CREATE TABLE vocabulary (key INTEGER PRIMARY KEY, packed BLOB);
INSERT INTO vocabulary VALUES (0, NULL)
