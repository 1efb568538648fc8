-- +goose Up
-- The names under [people], and those that had a token when they were taken out of there.
CREATE TABLE people (
    name    TEXT PRIMARY KEY,
    removed BOOLEAN NOT NULL
);
