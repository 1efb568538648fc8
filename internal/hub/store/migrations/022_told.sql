-- +goose Up
-- A fingerprint of each thing that a conversation is told only once, such as a folder's AGENTS.md.
ALTER TABLE conversations ADD COLUMN told TEXT NOT NULL DEFAULT '';
