-- +goose Up

-- What runs and sessions cost. Package spend reads and writes it.
CREATE TABLE spend (
    -- As 2027-01-31, in UTC.
    day           TEXT NOT NULL,
    person        TEXT NOT NULL,
    -- The process whose totals these are.
    writer        TEXT NOT NULL,
    workspace     TEXT NOT NULL,
    workflow      TEXT NOT NULL,
    model         TEXT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost          DOUBLE PRECISION NOT NULL,
    reused_tokens BIGINT NOT NULL,
    reused_cost   DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, person, writer, workspace, workflow, model)
);
