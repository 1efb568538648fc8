-- +goose Up
-- A stored Trigger that is in no mailbox yet, as its files or those of an earlier one are being downloaded.
CREATE TABLE held_triggers (
    trigger_id TEXT PRIMARY KEY,
    thread_id  TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    created    BIGINT NOT NULL,
    -- The gate's rule that matched, and the branch that its task may name.
    rule       TEXT NOT NULL,
    branch     TEXT NOT NULL,
    -- What to download, as JSON.
    uploads    TEXT NOT NULL
);
CREATE INDEX held_triggers_by_thread ON held_triggers (thread_id, seq);
