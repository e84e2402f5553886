-- +goose Up

-- The number of the owner's latest commit, so that one whose answer was lost is not made twice.
ALTER TABLE run_leases ADD COLUMN writes BIGINT NOT NULL DEFAULT 0;
