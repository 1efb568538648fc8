-- +goose Up
CREATE INDEX notes_by_time ON notes (updated);

-- Every search_* table can be emptied: the index is rebuilt from the records.
-- Where pgvector is installed, search_pgvectors is made with the first vector.

CREATE TABLE search_state (
    one      BIGINT PRIMARY KEY,
    progress TEXT NOT NULL
);

CREATE TABLE search_docs (
    doc         BIGINT PRIMARY KEY,
    record_id   TEXT NOT NULL UNIQUE,
    thread_id   TEXT NOT NULL,
    private_to  TEXT NOT NULL,
    author      TEXT NOT NULL,
    created     BIGINT NOT NULL,
    length      BIGINT NOT NULL,
    fingerprint TEXT NOT NULL
);

CREATE TABLE search_text (
    doc   BIGINT PRIMARY KEY,
    terms TSVECTOR NOT NULL
);
CREATE INDEX search_text_terms ON search_text USING GIN (terms) WITH (gin_pending_list_limit = 256);

CREATE TABLE search_vectors (
    doc    BIGINT PRIMARY KEY,
    vector BYTEA NOT NULL
);
