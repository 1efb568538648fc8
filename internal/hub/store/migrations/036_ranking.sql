-- +goose Up
-- The index has a new format, and is rebuilt from the records.
DELETE FROM search_docs;

-- Who speaks in it, its place in its Thread if it is a Trigger, and whether it ends in a question.
ALTER TABLE search_docs ADD COLUMN voice BIGINT NOT NULL DEFAULT 0;
ALTER TABLE search_docs ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE search_docs ADD COLUMN asks BOOLEAN NOT NULL DEFAULT FALSE;
-- What tells near-duplicates, and whether an earlier document is of the same family.
ALTER TABLE search_docs ADD COLUMN family BIGINT NOT NULL DEFAULT 0;
ALTER TABLE search_docs ADD COLUMN sketch_low BIGINT NOT NULL DEFAULT 0;
ALTER TABLE search_docs ADD COLUMN sketch_high BIGINT NOT NULL DEFAULT 0;
ALTER TABLE search_docs ADD COLUMN repeats BOOLEAN NOT NULL DEFAULT FALSE;

CREATE INDEX search_docs_talk ON search_docs (thread_id, seq) WHERE voice > 0 AND seq > 0;
CREATE INDEX search_docs_families ON search_docs (family) WHERE NOT repeats;
