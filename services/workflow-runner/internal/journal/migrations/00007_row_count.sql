-- +goose Up

-- How many rows the run's journal has up to a position, as of its summary. A checksum cannot show that a whole row is lost.
ALTER TABLE runs ADD COLUMN row_count BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN counted_to BIGINT NOT NULL DEFAULT 0;
