-- +goose Up
-- How far a plain yes reaches. A question that is already open was asked as one for a single request.
ALTER TABLE approvals ADD COLUMN default_scope TEXT NOT NULL DEFAULT 'once';
