-- +goose Up

-- Rows are never changed or removed. Package audit reads and writes them.
CREATE TABLE run_audit (
    -- Sorts by time.
    id         TEXT PRIMARY KEY,
    workspace  TEXT NOT NULL,
    run_id     TEXT NOT NULL,
    session_id TEXT NOT NULL,
    actor      TEXT NOT NULL,
    action     TEXT NOT NULL,
    -- A skein.audit.v1.Entry.
    entry      BYTEA NOT NULL
);
CREATE INDEX run_audit_by_run ON run_audit (run_id, id) WHERE run_id <> '';
CREATE INDEX run_audit_by_session ON run_audit (session_id, id) WHERE session_id <> '';
