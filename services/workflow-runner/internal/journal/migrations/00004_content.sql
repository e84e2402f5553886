-- +goose Up

-- A row with a checksum holds a packed skein.journal.v1.Row. One without holds its entries bare, as the first release wrote them.
ALTER TABLE run_journal ADD COLUMN checksum BIGINT;
-- Of the summary. The first release wrote none.
ALTER TABLE runs ADD COLUMN checksum BIGINT;

-- The large fields of entries. Package content reads and writes this table and the next.
CREATE TABLE run_content (
    digest   BYTEA NOT NULL,
    part     BIGINT NOT NULL,
    checksum BIGINT NOT NULL,
    body     BYTEA NOT NULL,
    PRIMARY KEY (digest, part)
);

CREATE TABLE run_content_holders (
    run_id TEXT NOT NULL,
    digest BYTEA NOT NULL,
    PRIMARY KEY (digest, run_id)
);
CREATE INDEX run_content_by_run ON run_content_holders (run_id, digest);

-- Runs that are deleted, and whose other rows are still being removed.
CREATE TABLE run_removals (
    run_id TEXT PRIMARY KEY
);
