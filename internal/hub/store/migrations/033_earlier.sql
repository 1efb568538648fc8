-- +goose Up

-- The tests that a Trigger reports as failed. A scope is a test's package, file or class, as far as that is known.
CREATE TABLE failed_tests (
    trigger_id TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    test       TEXT NOT NULL,
    scope      TEXT NOT NULL,
    created    BIGINT NOT NULL,
    PRIMARY KEY (trigger_id, seq)
);
CREATE INDEX failed_tests_by_name ON failed_tests (test, created);

-- The tests that a Worker was started on, each with the Worker or Trigger whose words name it.
CREATE TABLE tackled_tests (
    source_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    test      TEXT NOT NULL,
    scope     TEXT NOT NULL,
    started   BIGINT NOT NULL,
    PRIMARY KEY (source_id, worker_id, seq)
);
CREATE INDEX tackled_tests_by_name ON tackled_tests (test, started);

-- A settled change can clash with no other, and is kept for later Workers. Name is the path's last part, and started is when its Worker was.
ALTER TABLE touches ADD COLUMN settled BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE touches ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE touches ADD COLUMN started BIGINT NOT NULL DEFAULT 0;
UPDATE touches SET name = substr(path, length(rtrim(path, replace(path, '/', ''))) + 1),
    started = COALESCE((SELECT created FROM workers WHERE id = worker_id), updated);
DROP INDEX touches_by_path;
CREATE INDEX touches_by_path ON touches (place, path) WHERE NOT settled;
CREATE INDEX touches_by_name ON touches (place, name, started);
CREATE INDEX touches_by_start ON touches (place, started);
