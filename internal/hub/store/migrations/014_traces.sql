-- +goose Up

-- How to hide a runner's keys without holding them: a JSON list, and its version.
ALTER TABLE runners ADD COLUMN traces TEXT NOT NULL DEFAULT '';
ALTER TABLE runners ADD COLUMN traces_version TEXT NOT NULL DEFAULT '';
