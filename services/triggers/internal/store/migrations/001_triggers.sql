-- +goose Up
-- Times are microseconds since 1970.
CREATE TABLE triggers (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    -- When the schedule is next due, or 0, and when that was worked out.
    next_time BIGINT NOT NULL,
    planned   BIGINT NOT NULL,
    -- A skein.triggers.v1.StoredTrigger.
    data      BYTEA NOT NULL,
    UNIQUE (workspace, name)
);

CREATE TABLE trigger_firings (
    trigger_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    -- Rises within a trigger, whatever the clock does.
    position   BIGINT NOT NULL,
    created    BIGINT NOT NULL,
    -- A skein.triggers.v1.FiringState. 1 and 2 are open.
    state      INTEGER NOT NULL,
    -- A skein.triggers.v1.StoredFiring.
    data       BYTEA NOT NULL,
    PRIMARY KEY (trigger_id, id)
);
CREATE INDEX firings_in_order ON trigger_firings (trigger_id, position);
CREATE INDEX firings_by_age ON trigger_firings (trigger_id, created);
CREATE INDEX open_firings ON trigger_firings (trigger_id, position) WHERE state < 3;

-- A row outlasts its delivery, so that the same event does not make another.
CREATE TABLE notices (
    id          TEXT NOT NULL,
    destination TEXT NOT NULL,
    created     BIGINT NOT NULL,
    -- When to try next; 0 once it is delivered or given up.
    due         BIGINT NOT NULL,
    tries       INTEGER NOT NULL,
    body        BYTEA NOT NULL,
    PRIMARY KEY (id, destination)
);
CREATE INDEX notices_due ON notices (due) WHERE due > 0;

-- Changes of runs up to `since` have been looked at, by a server of these workspaces.
CREATE TABLE notice_cursors (
    workspaces TEXT PRIMARY KEY,
    since      BIGINT NOT NULL
);
