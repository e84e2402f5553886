-- +goose Up

-- Whose list of sessions it is in: see ListKey.
ALTER TABLE sessions ADD COLUMN list_key TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_by_person ON sessions (parent_id, list_key, workspace, updated_ms, id);
