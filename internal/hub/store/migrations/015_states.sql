-- +goose Up
-- The latest question that a job's Worker was told of, and whether it is still open.
ALTER TABLE jobs ADD COLUMN question BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN asking BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE jobs SET question = (SELECT COUNT(*) FROM links l JOIN triggers t ON t.id = l.from_id
    WHERE l.to_id = jobs.id AND t.kind = 'job_question') WHERE ended IS NULL;
UPDATE jobs SET asking = TRUE WHERE ended IS NULL AND question > 0 AND progress LIKE '%waiting for the answer to question %';

-- Why an agent waits is one word of mailbox.Reason.
UPDATE agents SET waiting_for = CASE waiting_for WHEN 'paused:all' THEN 'pause' WHEN 'paused:cap:total' THEN 'total cap'
    WHEN 'paused:cap:' || id THEN 'worker cap' ELSE 'day cap' END WHERE waiting_for LIKE 'paused:%';

-- That a runner is away is worked out on reading.
UPDATE jobs SET progress = CASE status WHEN 'queued' THEN 'waiting for its turn on the runner' ELSE '' END
WHERE ended IS NULL AND progress LIKE 'waiting for % runner %; before that: %';
UPDATE agents SET problem = '' WHERE waiting_for = '' AND problem LIKE 'waiting for the runner %';

-- The revision of the Notes that an agent's conversation has been shown.
ALTER TABLE agents ADD COLUMN notes_revision BIGINT NOT NULL DEFAULT 0;
UPDATE agents SET notes_revision = (SELECT COALESCE(MAX(revision), 0) FROM notes) WHERE NOT mid_turn;
UPDATE agents SET nudge = '', conversation = '' WHERE nudge LIKE '% Note nte%';

-- The conversation has told a marked Worker of its mark.
ALTER TABLE conversations ADD COLUMN mark_told BOOLEAN NOT NULL DEFAULT FALSE;
