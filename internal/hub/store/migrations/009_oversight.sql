-- +goose Up

-- The ledger. A day is a date in UTC.
CREATE TABLE spend (
    day                TEXT NOT NULL,
    agent_id           TEXT NOT NULL,
    model              TEXT NOT NULL,
    private_to         TEXT NOT NULL,
    calls              BIGINT NOT NULL,
    unpriced_calls     BIGINT NOT NULL,
    prompt_tokens      BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    cost               DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, agent_id, model)
);

-- What counts against each cap. A scope is 'total', a day or a Worker's ID.
-- Tokens are those of models with no known price.
CREATE TABLE spend_totals (
    scope      TEXT PRIMARY KEY,
    cost       DOUBLE PRECISION NOT NULL DEFAULT 0,
    tokens     BIGINT NOT NULL DEFAULT 0,
    extensions BIGINT NOT NULL DEFAULT 0
);

-- The most that a Worker's call in flight can cost. It counts while the lease lasts.
ALTER TABLE agents ADD COLUMN reserved_cost DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN reserved_tokens BIGINT NOT NULL DEFAULT 0;

-- The watchdog looks at a Worker again once it has made more steps than quiet_until.
CREATE TABLE watches (
    worker_id   TEXT PRIMARY KEY,
    quiet_until BIGINT NOT NULL,
    judged      BIGINT NOT NULL,
    nudged      BOOLEAN NOT NULL
);
