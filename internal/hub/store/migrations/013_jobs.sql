-- +goose Up

-- The hub posts the callback of an owner's job itself. Any other leaves through
-- a runner, under the rules of the job's workspace.
ALTER TABLE jobs ADD COLUMN by_owner BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE jobs ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
UPDATE jobs SET by_owner = TRUE
WHERE worker_id = '' AND (ended IS NULL OR id IN (SELECT record_id FROM outbox WHERE state = 'pending'))
    AND (spec LIKE '{%,"all_credentials":true}'
        OR spec NOT LIKE '{%' AND caller NOT IN (SELECT 'token:' || name FROM tokens));

-- The public halves of the hubs' sealing keys, and each key as it is encrypted
-- for the holder of another. Neither table opens anything by itself.
CREATE TABLE seal_keys (
    id   TEXT PRIMARY KEY,
    seen BIGINT NOT NULL
);
CREATE TABLE seal_shares (
    key_id    TEXT NOT NULL,
    holder_id TEXT NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (key_id, holder_id)
);
