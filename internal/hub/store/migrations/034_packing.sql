-- +goose Up
-- Packing says in what form a row's data is stored; pack.go has the values.
-- What is here already has 0, and is compressed in the background.
ALTER TABLE contents ADD COLUMN packing BIGINT NOT NULL DEFAULT 0;
CREATE INDEX contents_unpacked ON contents (trigger_id, part) WHERE packing = 0;

-- The size is that of the data as it came, in a row whose packing is not 0.
ALTER TABLE attachments ADD COLUMN packing BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attachments ADD COLUMN size BIGINT NOT NULL DEFAULT 0;
CREATE INDEX attachments_unpacked ON attachments (id) WHERE packing = 0 AND kind = 'text';

-- Output comes in small pieces, which are joined once the job has ended.
-- Output_edits rises with each scrub, which voids what was made from the output before.
ALTER TABLE job_output ADD COLUMN packing BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN output_joined BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE jobs ADD COLUMN output_edits BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_unjoined ON jobs (seq) WHERE NOT output_joined AND ended IS NOT NULL AND output_size > 0;

-- Shrunk is when keep_bodies left only the digest. What is no larger than a digest stays.
ALTER TABLE triggers ADD COLUMN shrunk BIGINT;
ALTER TABLE jobs ADD COLUMN shrunk BIGINT;
CREATE INDEX triggers_shrinkable ON triggers (created) WHERE attached_size > 4096 AND shrunk IS NULL;
CREATE INDEX jobs_shrinkable ON jobs (ended) WHERE output_size > 4096 AND shrunk IS NULL;

-- Conversations that froze the same prompt and tools share the first one's copy.
CREATE INDEX conversations_by_prompt ON conversations (frozen) WHERE tools <> '';
