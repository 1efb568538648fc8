-- +goose Up
-- The label, assignment or request for a review that a held Trigger is, as JSON.
ALTER TABLE held_triggers ADD COLUMN item_change TEXT NOT NULL DEFAULT '';
