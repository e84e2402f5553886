-- +goose Up

-- The CRC-32 of body. It is null in rows from before this migration, which are read unchecked.
ALTER TABLE session_events ADD COLUMN checksum BIGINT;
ALTER TABLE session_messages ADD COLUMN checksum BIGINT;
ALTER TABLE session_agents ADD COLUMN checksum BIGINT;
ALTER TABLE session_artifacts ADD COLUMN checksum BIGINT;
