-- Work that must follow a commit, or recur, and that no goal's own lock covers. `subject` is an id or a digest.
CREATE TABLE platform.chores (
    tenant_id text COLLATE "C",  -- Empty for the platform's own.
    kind text COLLATE "C",
    subject text COLLATE "C",
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, kind, subject)
);
CREATE INDEX chores_by_due_time ON platform.chores (due_at);

-- Each activation of a release. An app's newest is in force.
CREATE TABLE runtime.deployments (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    deployment_id text COLLATE "C",
    app text NOT NULL,
    release_hash text NOT NULL,
    release json NOT NULL,
    activated_by text NOT NULL,
    activated_at timestamptz NOT NULL DEFAULT now(),
    checked_at timestamptz,
    drift text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (tenant_id, deployment_id)
);

-- The same for shared apps, with an empty tenant.
CREATE TABLE platform.deployments (LIKE runtime.deployments INCLUDING DEFAULTS INCLUDING INDEXES);

CREATE TABLE runtime.schedules (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    schedule_id text COLLATE "C",
    business_instance_id text,
    key_id text NOT NULL,  -- Its goals are submitted as this key's holder, for as long as the key lasts.
    submitter text NOT NULL,
    cron text NOT NULL,
    time_zone text NOT NULL,
    goal json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_fired_at timestamptz,
    last_goal_id text,
    last_error text,
    PRIMARY KEY (tenant_id, schedule_id)
);

CALL platform.protect('runtime.deployments', '{checked_at, drift}');
CALL platform.protect('runtime.schedules', '{last_fired_at, last_goal_id, last_error}', erasable => true);
GRANT SELECT, INSERT, UPDATE (checked_at, drift) ON platform.deployments TO synedrix_runtime;
GRANT SELECT, INSERT, UPDATE, DELETE ON platform.chores TO synedrix_runtime;
