-- +goose Up
-- A list goes newest first. Seq orders the Triggers of one Thread and one millisecond.
CREATE INDEX triggers_by_time ON triggers (created, seq, id) WHERE NOT forgotten;
CREATE INDEX triggers_by_kind ON triggers (kind, created, seq, id);
CREATE INDEX triggers_by_author ON triggers (LOWER(author), created, seq, id);
CREATE INDEX triggers_waking ON triggers (kind, created, seq, id) WHERE gate = 'wake' AND NOT outside;
CREATE INDEX triggers_merging ON triggers (thread_id) WHERE kind IN ('pr_merged', 'mr_merged');
CREATE INDEX triggers_opening ON triggers (LOWER(author), thread_id) WHERE seq = 1;
CREATE INDEX decisions_missing ON decisions (trigger_id) WHERE action IN ('undecided', 'set_aside');

-- The CASE is a Thread's kind, word for word as package list has it.
CREATE INDEX threads_by_kind ON threads ((CASE WHEN general THEN 'general' WHEN repo = '' THEN 'topic'
    WHEN base <> '' OR ref LIKE 'refs/pull/%' OR ref LIKE 'refs/merge-requests/%' THEN 'pr' WHEN head <> '' THEN 'commit' ELSE 'issue' END), seq);
CREATE INDEX threads_open ON threads (seq) WHERE NOT closed AND (CASE WHEN general THEN 'general' WHEN repo = '' THEN 'topic'
    WHEN base <> '' OR ref LIKE 'refs/pull/%' OR ref LIKE 'refs/merge-requests/%' THEN 'pr' WHEN head <> '' THEN 'commit' ELSE 'issue' END)
    || '' IN ('pr', 'issue');
CREATE INDEX threads_closed ON threads (seq) WHERE closed;
CREATE INDEX threads_by_repo ON threads (LOWER(repo), seq) WHERE repo <> '';
CREATE INDEX threads_by_author ON threads (LOWER(author)) WHERE author <> '';
CREATE INDEX thread_keys_by_start ON thread_keys (key COLLATE NOCASE);

-- How many Triggers each hour since 1970 has, without the forgotten ones. Hour -1 stands for all time.
-- The database keeps the counts itself, so they hold however a row is written.
CREATE TABLE trigger_counts (
    hour       BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    private_to TEXT NOT NULL,
    n          BIGINT NOT NULL,
    PRIMARY KEY (hour, kind, private_to)
) WITHOUT ROWID;
INSERT INTO trigger_counts SELECT created / 3600000, kind, private_to, COUNT(*) FROM triggers WHERE NOT forgotten GROUP BY 1, 2, 3;
INSERT INTO trigger_counts SELECT -1, kind, private_to, SUM(n) FROM trigger_counts GROUP BY 2, 3;

-- +goose StatementBegin
CREATE TRIGGER count_inserted AFTER INSERT ON triggers WHEN NOT new.forgotten BEGIN
    INSERT INTO trigger_counts VALUES (new.created / 3600000, new.kind, new.private_to, 1), (-1, new.kind, new.private_to, 1)
        ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER count_deleted AFTER DELETE ON triggers WHEN NOT old.forgotten BEGIN
    INSERT INTO trigger_counts VALUES (old.created / 3600000, old.kind, old.private_to, -1), (-1, old.kind, old.private_to, -1)
        ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER count_before_update AFTER UPDATE OF created, kind, private_to, forgotten ON triggers WHEN NOT old.forgotten BEGIN
    INSERT INTO trigger_counts VALUES (old.created / 3600000, old.kind, old.private_to, -1), (-1, old.kind, old.private_to, -1)
        ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER count_after_update AFTER UPDATE OF created, kind, private_to, forgotten ON triggers WHEN NOT new.forgotten BEGIN
    INSERT INTO trigger_counts VALUES (new.created / 3600000, new.kind, new.private_to, 1), (-1, new.kind, new.private_to, 1)
        ON CONFLICT DO UPDATE SET n = n + excluded.n;
END;
-- +goose StatementEnd
