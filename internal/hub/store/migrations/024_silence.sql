-- +goose Up
-- The outcome that a Worker had before it last resumed. It goes back to that if there was nothing to do.
ALTER TABLE workers ADD COLUMN resumed_from TEXT NOT NULL DEFAULT '';

-- As answered_seq, but for its last report of done. Those who have only had a question since are still owed the outcome.
ALTER TABLE workers ADD COLUMN settled_seq BIGINT NOT NULL DEFAULT 0;
UPDATE workers SET settled_seq = answered_seq WHERE answered_seq > 0;
