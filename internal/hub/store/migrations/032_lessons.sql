-- +goose Up
-- A lesson is a Note about one workspace. Scope tells that from all others, and workspace is its name.
ALTER TABLE notes ADD COLUMN scope TEXT NOT NULL DEFAULT '';
ALTER TABLE notes ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
CREATE INDEX notes_by_scope ON notes (scope, state, updated);

-- A row that names another here is only a request to end that one.
ALTER TABLE notes ADD COLUMN ends TEXT NOT NULL DEFAULT '';

-- The message whose words an agent's Note has. Its sender is whose Note it is.
ALTER TABLE notes ADD COLUMN said_in TEXT NOT NULL DEFAULT '';
UPDATE notes SET said_in = COALESCE(
    (SELECT t.id FROM links l JOIN triggers t ON t.id = l.to_id
        WHERE l.from_id = notes.id AND l.relation = 'cites' AND t.kind = 'message' AND NOT t.outside AND NOT t.second_hand
            AND REPLACE(LOWER(t.text), RTRIM(LOWER(notes.text), '.!'), '') <> LOWER(t.text) ORDER BY l.seq LIMIT 1),
    (SELECT t.id FROM links l JOIN triggers t ON t.id = l.to_id
        WHERE l.from_id = notes.id AND l.relation = 'cites' AND t.kind = 'message' AND NOT t.outside AND NOT t.second_hand
        ORDER BY l.seq LIMIT 1), '')
WHERE doubt = '' AND NOT forgotten AND (author = 'router' OR author IN (SELECT id FROM workers));
