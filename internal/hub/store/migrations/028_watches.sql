-- +goose Up
-- The watches that people ask for. The name "watches" is the watchdog's.
CREATE TABLE subscriptions (
    id            TEXT PRIMARY KEY,
    seq           BIGINT NOT NULL UNIQUE,
    state         TEXT NOT NULL,
    private_to    TEXT NOT NULL,
    forgotten     BOOLEAN NOT NULL DEFAULT FALSE,
    -- Who asked, where, and the Worker that set it, if one did.
    origin        TEXT NOT NULL,
    author        TEXT NOT NULL,
    thread_id     TEXT NOT NULL,
    reply_channel TEXT NOT NULL,
    reply_to      TEXT NOT NULL,
    worker_id     TEXT NOT NULL,
    -- What it waits for. An empty column, or a number of zero, fits anything.
    kinds         TEXT NOT NULL,
    source        TEXT NOT NULL,
    repo          TEXT NOT NULL,
    number        BIGINT NOT NULL,
    sort          TEXT NOT NULL,
    topic_id      TEXT NOT NULL,
    branch        TEXT NOT NULL,
    label         TEXT NOT NULL,
    -- What it does then.
    text          TEXT NOT NULL,
    task          TEXT NOT NULL,
    repeats       BOOLEAN NOT NULL,
    -- A place, or "here" for the asker alone.
    deliver_to    TEXT NOT NULL,
    second_hand   BOOLEAN NOT NULL,
    fired         BIGINT NOT NULL DEFAULT 0,
    created       BIGINT NOT NULL,
    expires       BIGINT NOT NULL
);
CREATE INDEX subscriptions_waiting ON subscriptions (seq) WHERE state = 'waiting';
CREATE INDEX subscriptions_by_thread ON subscriptions (thread_id, created);

-- The kinds by which watches will see a Trigger that waits for its files.
ALTER TABLE held_triggers ADD COLUMN facts TEXT NOT NULL DEFAULT '';
