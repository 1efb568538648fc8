-- +goose Up
-- The mailbox position up to which a Worker's final reports have answered.
ALTER TABLE workers ADD COLUMN answered_seq BIGINT NOT NULL DEFAULT 0;

-- The pull request that a Worker has pushed to.
CREATE TABLE pulls (
    worker_id     TEXT PRIMARY KEY,
    thread_id     TEXT NOT NULL,
    url           TEXT NOT NULL,
    reply_channel TEXT NOT NULL,
    reply_to      TEXT NOT NULL,
    -- Its latest push, and whether the closing reply for that has been posted.
    commit_sha    TEXT NOT NULL,
    green         BOOLEAN NOT NULL
);
CREATE INDEX pulls_by_thread ON pulls (thread_id);

CREATE TABLE schedules (
    id            TEXT PRIMARY KEY,
    seq           BIGINT NOT NULL UNIQUE,
    -- Its name in the configuration, if it is from there.
    name          TEXT NOT NULL,
    private_to    TEXT NOT NULL,
    thread_id     TEXT NOT NULL,
    reply_channel TEXT NOT NULL,
    reply_to      TEXT NOT NULL,
    author        TEXT NOT NULL,
    -- The Trigger that it was made for, and the Worker that set it for itself.
    origin        TEXT NOT NULL,
    worker_id     TEXT NOT NULL,
    -- How many schedules an agent has chained since a person asked.
    depth         BIGINT NOT NULL,
    cron          TEXT NOT NULL,
    once_at       TEXT NOT NULL,
    zone          TEXT NOT NULL,
    -- Zero once it has ended, and then its text is emptied.
    next_at       BIGINT NOT NULL,
    last_trigger  TEXT NOT NULL DEFAULT '',
    created       BIGINT NOT NULL,
    text          TEXT NOT NULL
);
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at > 0;
CREATE INDEX schedules_by_thread ON schedules (thread_id, created);
