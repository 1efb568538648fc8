-- +goose Up

-- Browser sessions and one-time sign-in links. The row alone is of no use: hash
-- is of a secret that only the browser has, and token is sealed with that secret.
CREATE TABLE console_passes (
    hash    TEXT PRIMARY KEY,
    token   BYTEA NOT NULL,
    expires BIGINT NOT NULL
);

CREATE INDEX workers_ended ON workers (updated) WHERE outcome <> '';
CREATE INDEX workers_blocked ON workers (updated) WHERE outcome = 'blocked';
