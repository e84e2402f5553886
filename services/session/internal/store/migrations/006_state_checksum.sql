-- +goose Up

-- The CRC-32 of state. It is null until a row from before this migration is next written.
ALTER TABLE sessions ADD COLUMN checksum BIGINT;
