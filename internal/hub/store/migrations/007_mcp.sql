-- +goose Up
-- An MCP task is one caller's handle on a job or a Worker. It holds only IDs:
-- its state is read off that record, so forgetting the record empties the task.
CREATE TABLE mcp_tasks (
    id      TEXT PRIMARY KEY,
    caller  TEXT NOT NULL,
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- The record that the call made. A repeat of the call finds the same task.
    cause   TEXT NOT NULL,
    -- The ending that the caller was shown, where the subject can move on from it.
    ending  TEXT NOT NULL DEFAULT '',
    created BIGINT NOT NULL,
    UNIQUE (caller, cause)
);
