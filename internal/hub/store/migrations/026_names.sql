-- +goose Up
-- A copy of [people], so that a Trigger of any age is read with its sender's present name.
CREATE TABLE names (
    source TEXT NOT NULL,
    -- In lower case.
    handle TEXT NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (source, handle)
);
CREATE INDEX threads_open_pulls ON threads (updated) WHERE base <> '' AND NOT closed;
