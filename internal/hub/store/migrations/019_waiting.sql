-- +goose Up
-- A server that its Worker does not wait for.
ALTER TABLE jobs ADD COLUMN service BOOLEAN NOT NULL DEFAULT FALSE;
-- The latest call that asked for the same command while it ran.
ALTER TABLE jobs ADD COLUMN joined_by TEXT NOT NULL DEFAULT '';
-- A job now stays awaited until its call has answered, and no longer.
UPDATE jobs SET awaited = FALSE WHERE ended IS NOT NULL AND awaited;
