-- +goose Up

-- Once a clone's removal has been asked for, its Worker checks with the runner
-- before it goes on. Gone means that the runner has confirmed it; after a
-- refusal, it is not asked again before clone_retry.
ALTER TABLE workers ADD COLUMN clone_asked BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workers ADD COLUMN clone_gone BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workers ADD COLUMN clone_retry BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN clone_restores BIGINT NOT NULL DEFAULT 0;
CREATE INDEX workers_with_clones ON workers (runner, updated) WHERE NOT clone_gone;

CREATE INDEX outbox_sent ON outbox (created) WHERE state = 'sent';
