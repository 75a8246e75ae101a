-- What the doctor has concluded about each file. Everything here can be read again from the files.

CREATE TABLE verdicts (
    file TEXT PRIMARY KEY,
    stamp INTEGER NOT NULL,
    verdict BLOB NOT NULL,
    problem TEXT
);
CREATE INDEX verdicts_with_problems ON verdicts (stamp, problem) WHERE problem IS NOT NULL
