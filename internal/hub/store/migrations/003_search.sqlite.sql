-- +goose Up
CREATE INDEX notes_by_time ON notes (updated);

-- Every search_* table can be emptied: the index is rebuilt from the records.

CREATE TABLE search_state (
    one      BIGINT PRIMARY KEY,
    progress TEXT NOT NULL
);

CREATE TABLE search_docs (
    doc         INTEGER PRIMARY KEY,
    record_id   TEXT NOT NULL UNIQUE,
    thread_id   TEXT NOT NULL,
    private_to  TEXT NOT NULL,
    author      TEXT NOT NULL,
    created     BIGINT NOT NULL,
    length      BIGINT NOT NULL,
    fingerprint TEXT NOT NULL
);

-- Its rowid is the doc. The terms come ready made, once each.
CREATE VIRTUAL TABLE search_text USING fts5 (terms, tokenize = 'ascii', detail = none, columnsize = 0);
INSERT INTO search_text (search_text, rank) VALUES ('secure-delete', 1);

CREATE TABLE search_vectors (
    doc    INTEGER PRIMARY KEY,
    vector BLOB NOT NULL
);
