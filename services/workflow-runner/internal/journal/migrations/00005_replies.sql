-- +goose Up

-- Leads from a request to the transcripts that hold a reply to it. Package replies makes the keys.
CREATE TABLE run_replies (
    request BYTEA NOT NULL,
    -- Microseconds since 1970. The newest reply is the one offered.
    created BIGINT NOT NULL,
    run_id  TEXT NOT NULL,
    record  BIGINT NOT NULL
);
CREATE INDEX run_replies_by_request ON run_replies (request, created);
CREATE INDEX run_replies_by_record ON run_replies (run_id, record);
