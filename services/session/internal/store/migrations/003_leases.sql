-- +goose Up

-- A row while a process works in the session, or died doing so. Package ownership reads and writes them.
CREATE TABLE session_leases (
    session_id TEXT PRIMARY KEY,
    token      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    address    TEXT NOT NULL,
    writes     BIGINT NOT NULL
);

-- A process of an earlier release that is still running can no longer write, so no session has two owners.
ALTER TABLE sessions DROP COLUMN owner;
ALTER TABLE sessions DROP COLUMN address;
ALTER TABLE sessions DROP COLUMN epoch;
