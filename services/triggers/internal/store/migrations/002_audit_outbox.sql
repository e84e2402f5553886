-- +goose Up

-- An entry is stored with the change that it tells of, and waits here until the runner has it in the audit record.
CREATE TABLE trigger_audit_outbox (
    id    TEXT PRIMARY KEY,
    -- A skein.audit.v1.Entry.
    entry BYTEA NOT NULL
);
