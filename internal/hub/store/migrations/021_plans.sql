-- +goose Up
-- A Worker's checklist, as JSON, and where a person's agreement to it stands.
ALTER TABLE workers ADD COLUMN plan TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN agreement TEXT NOT NULL DEFAULT '';
-- The approval that asks for that agreement, and when it was asked for.
ALTER TABLE workers ADD COLUMN proposal TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN proposed BIGINT NOT NULL DEFAULT 0;
