-- +goose Up

-- Share says which of one Trigger's Workers this is, as in '2 of 3'. One that is beside works in a topic that another owns.
ALTER TABLE workers ADD COLUMN share TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN beside BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX workers_beside ON workers (thread_id) WHERE beside;

-- A part has the Worker that delegated to it, and the one at the top of their tree. It owes its parent a report until it is over.
ALTER TABLE workers ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN root TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN owes BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX workers_by_parent ON workers (parent);
CREATE INDEX workers_by_root ON workers (root);

-- The files that each Worker has changed, by their paths in the repository.
CREATE TABLE touches (
    worker_id TEXT NOT NULL,
    path      TEXT NOT NULL,
    -- The repository or, if it has no remote, the workspace.
    place     TEXT NOT NULL,
    updated   BIGINT NOT NULL,
    PRIMARY KEY (worker_id, path)
);
CREATE INDEX touches_by_path ON touches (place, path);

-- What a Worker is told, once, of another that has changed one of its files.
CREATE TABLE clashes (
    worker_id TEXT NOT NULL,
    other_id  TEXT NOT NULL,
    path      TEXT NOT NULL,
    told      BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (worker_id, other_id, path)
);
