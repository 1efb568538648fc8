-- +goose Up
-- The outcome that a Worker had before it last resumed. It goes back to that if there was nothing to do.
ALTER TABLE workers ADD COLUMN resumed_from TEXT NOT NULL DEFAULT '';
