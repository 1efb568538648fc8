-- +goose Up
-- Set when a Router asks: the Trigger that it was dealing with.
ALTER TABLE approvals ADD COLUMN trigger_id TEXT NOT NULL DEFAULT '';
