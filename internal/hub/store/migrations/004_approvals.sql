-- +goose Up
-- One row is one exact request that needs a person's approval.
CREATE TABLE approvals (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL UNIQUE,
    private_to  TEXT NOT NULL,
    -- Empty when the hub itself asks.
    runner      TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    kind        TEXT NOT NULL,
    worker_id   TEXT NOT NULL,
    job_id      TEXT NOT NULL,
    thread_id   TEXT NOT NULL,
    -- Like requests have one likeness, and those that are asked together one bundle.
    likeness    TEXT NOT NULL,
    bundle      TEXT NOT NULL,
    state       TEXT NOT NULL DEFAULT 'pending',
    scope       TEXT NOT NULL DEFAULT '',
    answered_by TEXT NOT NULL DEFAULT '',
    -- When the question is to be posted; NULL once it has been.
    post_at     BIGINT,
    -- The runner has yet to acknowledge the answer.
    undelivered BOOLEAN NOT NULL DEFAULT FALSE,
    used        BOOLEAN NOT NULL DEFAULT FALSE,
    created     BIGINT NOT NULL,
    expires     BIGINT NOT NULL,
    answered    BIGINT,
    summary     TEXT NOT NULL
);
CREATE INDEX approvals_by_request ON approvals (runner, fingerprint);
CREATE INDEX approvals_pending ON approvals (bundle, seq) WHERE state = 'pending';
CREATE INDEX approvals_pending_by_worker ON approvals (worker_id) WHERE state = 'pending';
CREATE INDEX approvals_undelivered ON approvals (runner) WHERE undelivered;

-- What a Worker's runner has been told: that it read outside content, and its
-- end as of which value of updated.
ALTER TABLE workers ADD COLUMN outside_told BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workers ADD COLUMN end_told BIGINT NOT NULL DEFAULT 0;
CREATE INDEX workers_outside_untold ON workers (runner) WHERE outside AND NOT outside_told;
CREATE INDEX workers_end_untold ON workers (runner) WHERE outcome <> '' AND outcome <> 'blocked' AND end_told <> updated;
