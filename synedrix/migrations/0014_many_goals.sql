-- Finds goals by label. Row-level security lets only leakproof operators use an index, which rules out GIN over a JSON
-- column. `label` is a digest of the key and the text, since labels are content.
CREATE TABLE runtime.goal_labels (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    label text COLLATE "C",
    goal_id text COLLATE "C",
    PRIMARY KEY (tenant_id, label, goal_id)
);
CALL platform.protect('runtime.goal_labels', erasable => true);

-- Every time up to `seen_until` has been queued or passed over. `not_run` has the latest of those passed over.
ALTER TABLE runtime.schedules ADD overlap text NOT NULL DEFAULT 'allow', ADD catch_up_ms bigint NOT NULL DEFAULT 600000,
    ADD paused boolean NOT NULL DEFAULT false, ADD seen_until timestamptz, ADD not_run json NOT NULL DEFAULT '[]',
    ADD not_run_total bigint NOT NULL DEFAULT 0;
GRANT UPDATE (paused, seen_until, not_run, not_run_total) ON runtime.schedules TO synedrix_runtime;
CALL platform.fix_columns('runtime.schedules');

-- The runs that are still to start, and the latest that have. They change only under the lock of their schedule's row.
CREATE TABLE runtime.schedule_runs (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    schedule_id text COLLATE "C",
    scheduled_for timestamptz,
    cause text NOT NULL,
    state text NOT NULL,
    goal_id text COLLATE "C",
    asked_by text,
    PRIMARY KEY (tenant_id, schedule_id, scheduled_for),
    CONSTRAINT a_started_run_has_a_goal CHECK ((state = 'started') = (goal_id IS NOT NULL))
);
CALL platform.protect('runtime.schedule_runs', '{state, goal_id}', erasable => true);
