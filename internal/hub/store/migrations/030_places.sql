-- +goose Up
-- Each of these is the name of a place in the configuration.
ALTER TABLE triggers ADD COLUMN deliver_to TEXT NOT NULL DEFAULT '';
ALTER TABLE schedules ADD COLUMN deliver_to TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN place TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN place TEXT NOT NULL DEFAULT '';
CREATE INDEX outbox_by_place ON outbox (lane, created) WHERE place <> '';

-- The places that a Worker's report has yet to go to.
CREATE TABLE deliveries (
    worker_id  TEXT NOT NULL,
    place      TEXT NOT NULL,
    -- What asked for it.
    trigger_id TEXT NOT NULL,
    -- A marked agent chose the place.
    held       BOOLEAN NOT NULL,
    PRIMARY KEY (worker_id, place)
);

-- Set until the courier has sent the alert to the place for alerts, or found that there is none.
ALTER TABLE alerts ADD COLUMN to_forward BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX alerts_to_forward ON alerts (created) WHERE to_forward;
