-- +goose Up
CREATE TABLE runs (
    id         TEXT PRIMARY KEY,
    workspace  TEXT NOT NULL,
    session_id TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- Microseconds since 1970.
    created    BIGINT NOT NULL,
    updated    BIGINT NOT NULL,
    -- 1 while a server should take the run up after a restart.
    recover    INTEGER NOT NULL,
    -- A skein.runner.v1.Run.
    summary    BYTEA NOT NULL
);
CREATE INDEX runs_by_age ON runs (created, id);
CREATE INDEX runs_by_workspace ON runs (workspace, created, id);
CREATE INDEX runs_by_session ON runs (session_id, created, id) WHERE session_id <> '';
CREATE INDEX runs_by_update ON runs (updated);
CREATE INDEX runs_to_recover ON runs (id) WHERE recover = 1;

-- A row while a process works on the run, or died doing so.
CREATE TABLE run_leases (
    run_id  TEXT PRIMARY KEY,
    token   TEXT NOT NULL,
    owner   TEXT NOT NULL,
    address TEXT NOT NULL
);

-- A row holds what one commit added to one stream, as size-prefixed protobuf messages.
CREATE TABLE run_journal (
    run_id    TEXT NOT NULL,
    -- Above 0, a record's transcript. The others are named in journal.go.
    stream    BIGINT NOT NULL,
    -- Of the row's last entry.
    position  BIGINT NOT NULL,
    -- The range of the calls or records in the row, so that finding one skips the others.
    low_id    BIGINT NOT NULL,
    high_id   BIGINT NOT NULL,
    entries   BYTEA NOT NULL,
    PRIMARY KEY (run_id, stream, position)
);
