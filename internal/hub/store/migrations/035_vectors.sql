-- +goose Up
-- How many bytes of the document the vector stands for. It is made again once an agent has seen more.
ALTER TABLE search_vectors ADD COLUMN size BIGINT NOT NULL DEFAULT 0;
