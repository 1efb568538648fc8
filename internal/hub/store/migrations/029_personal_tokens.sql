-- +goose Up
-- A token that has had the name of a person counts only while the configuration lists them.
ALTER TABLE tokens ADD COLUMN personal BOOLEAN NOT NULL DEFAULT FALSE;
