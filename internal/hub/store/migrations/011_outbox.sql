-- +goose Up

-- The tries that got an error. A try that was cut off by a crash is no reason to wait longer.
ALTER TABLE outbox ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
