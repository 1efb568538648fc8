-- +goose Up
-- The files that came with a Trigger, a job or a tool call.
CREATE TABLE attachments (
    id         TEXT PRIMARY KEY,
    record_id  TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    private_to TEXT NOT NULL,
    forgotten  BOOLEAN NOT NULL DEFAULT FALSE,
    outside    BOOLEAN NOT NULL,
    created    BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    media_type TEXT NOT NULL,
    width      BIGINT NOT NULL,
    height     BIGINT NOT NULL,
    note       TEXT NOT NULL,
    -- The forms in which a model is shown a picture, as JSON. Their bytes are in scaled,
    -- which was made at scaled_at and can be made again from data.
    views      TEXT NOT NULL,
    scaled_at  BIGINT NOT NULL,
    scaled     BYTEA NOT NULL,
    data       BYTEA NOT NULL,
    UNIQUE (record_id, seq)
);
CREATE INDEX attachments_scaled ON attachments (scaled_at) WHERE scaled_at > 0;

-- The pictures of a step's user turn, as JSON, by their IDs.
ALTER TABLE steps ADD COLUMN pictures TEXT NOT NULL DEFAULT '';
CREATE INDEX steps_with_pictures ON steps (agent_id, seq) WHERE pictures <> '';
