-- +goose Up

-- A subagent's transcript is a row here too, with the session that launched it as its parent.
CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    parent_id  TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    -- 1 while it is the workspace's open shared session.
    shared     BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL,
    -- The process that works in it, if that process is still present.
    owner      TEXT NOT NULL,
    -- Where the owner answers other replicas; empty if it does not.
    address    TEXT NOT NULL,
    -- Rises with each write, so that one who lost the session cannot write to it, and no write is made twice.
    epoch      BIGINT NOT NULL,
    last_event BIGINT NOT NULL,
    state      BYTEA NOT NULL
);
CREATE INDEX sessions_by_use ON sessions (parent_id, workspace, updated_ms, id);

-- What clients see.
CREATE TABLE session_events (
    session_id TEXT NOT NULL,
    id         BIGINT NOT NULL,
    for_plan   BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (session_id, id)
);
CREATE INDEX session_plan_events ON session_events (session_id, id) WHERE for_plan = 1;

-- What the model sees.
CREATE TABLE session_messages (
    session_id TEXT NOT NULL,
    position   BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (session_id, position)
);

CREATE TABLE session_agents (
    session_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    position   BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (session_id, id)
);
-- Every write asks for the last position.
CREATE INDEX session_agents_in_order ON session_agents (session_id, position);

CREATE TABLE session_artifacts (
    session_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    position   BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (session_id, id)
);
CREATE INDEX session_artifacts_in_order ON session_artifacts (session_id, position);
