-- +goose Up

CREATE TABLE notes (
    id         TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL UNIQUE,
    -- Rises with every change to any Note, so a conversation can ask what is new.
    revision   BIGINT NOT NULL UNIQUE,
    private_to TEXT NOT NULL,
    forgotten  BOOLEAN NOT NULL DEFAULT FALSE,
    -- active, proposed, replaced or removed.
    state      TEXT NOT NULL,
    -- Why a proposed Note waits for the owner.
    doubt      TEXT NOT NULL,
    -- Its writer had read a stranger's words, and the owner has not vouched for it.
    outside    BOOLEAN NOT NULL,
    author     TEXT NOT NULL,
    created    BIGINT NOT NULL,
    updated    BIGINT NOT NULL,
    text       TEXT NOT NULL
);
CREATE INDEX notes_by_state ON notes (state, revision);

-- The commits that Workers made. Short is a hash's first seven digits.
CREATE TABLE worker_commits (
    worker_id  TEXT NOT NULL,
    commit_sha TEXT NOT NULL,
    short      TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    PRIMARY KEY (worker_id, commit_sha)
);
CREATE INDEX worker_commits_by_hash ON worker_commits (short);

-- The steps in which an agent recalled a stranger's words.
CREATE TABLE outside_reads (
    agent_id TEXT NOT NULL,
    step_seq BIGINT NOT NULL,
    PRIMARY KEY (agent_id, step_seq)
);
