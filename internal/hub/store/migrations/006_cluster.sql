-- +goose Up
-- Only a token's SHA-256 is kept. Scopes are separated by spaces.
CREATE TABLE tokens (
    name    TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE,
    scopes  TEXT NOT NULL,
    created BIGINT NOT NULL
);

-- A runner's name belongs to the identity, a hash, that first came with it.
-- The holder is its present connection, on whichever hub, and is believed
-- until lease_until.
ALTER TABLE runners ADD COLUMN identity TEXT NOT NULL DEFAULT '';
ALTER TABLE runners ADD COLUMN token TEXT NOT NULL DEFAULT '';
ALTER TABLE runners ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE runners ADD COLUMN lease_until BIGINT NOT NULL DEFAULT 0;

-- Calls under way from one hub to a runner that is connected to another.
CREATE TABLE relay (
    id      TEXT PRIMARY KEY,
    holder  TEXT NOT NULL,
    updated BIGINT NOT NULL,
    request BYTEA NOT NULL,
    outcome BYTEA
);
