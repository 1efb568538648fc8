-- +goose Up
-- The branch that a pull request goes into.
ALTER TABLE threads ADD COLUMN base TEXT NOT NULL DEFAULT '';
CREATE INDEX threads_of_strangers ON threads (seq) WHERE outside AND NOT closed AND head <> '';

-- The workspace that a message's sender chose.
ALTER TABLE triggers ADD COLUMN workspace TEXT NOT NULL DEFAULT '';

-- The code that a Worker was told to start from, as JSON.
ALTER TABLE workers ADD COLUMN start_from TEXT NOT NULL DEFAULT '';
-- Names the sync that clone_asked calls for.
ALTER TABLE workers ADD COLUMN clone_call TEXT NOT NULL DEFAULT '';
-- Its last delivery had something to apply, with or without a branch.
ALTER TABLE workers ADD COLUMN has_changes BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE workers SET has_changes = TRUE WHERE branch <> '';

-- When a pull request is next tried against its base.
ALTER TABLE pulls ADD COLUMN conflict_due BIGINT NOT NULL DEFAULT 0;
