-- The one queue of whatever is due: a look at a goal or a lease, a delivery, a projection, a schedule or another chore.
CREATE TABLE platform.due_work (
    tenant_id text COLLATE "C",  -- Empty for the platform's own.
    kind text COLLATE "C",
    subject text COLLATE "C",
    due_at timestamptz NOT NULL DEFAULT now(),
    since timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    -- Of a projection: the event that it must reach.
    sequence integer,
    -- Each kind has a line, and each webhook one of its own, so that no backlog is read on the way to another.
    line text COLLATE "C" GENERATED ALWAYS AS (CASE kind WHEN 'deliver' THEN split_part(subject, '/', 1) ELSE kind END) STORED,
    PRIMARY KEY (tenant_id, kind, subject)
);
CREATE INDEX due_work_in_line ON platform.due_work (line, due_at, sequence);

-- A delivery that has run out of tries stays here until it is sent again or its webhook is removed.
CREATE TABLE platform.failed_deliveries (
    tenant_id text COLLATE "C",
    webhook_id text COLLATE "C",
    goal_id text COLLATE "C",
    sequence integer,
    attempts integer NOT NULL,
    failed_at timestamptz NOT NULL DEFAULT now(),
    failure text NOT NULL,
    PRIMARY KEY (tenant_id, webhook_id, goal_id, sequence)
);
GRANT SELECT, INSERT, UPDATE, DELETE ON platform.due_work, platform.failed_deliveries TO synedrix_runtime;

INSERT INTO platform.due_work (tenant_id, kind, subject, due_at) TABLE platform.chores;
INSERT INTO platform.due_work (tenant_id, kind, subject, due_at, since, attempts, sequence)
SELECT tenant_id, 'deliver', concat(webhook_id, '/', goal_id, '-e', sequence), due_at, created_at, attempts, sequence
FROM platform.deliveries;
DROP TABLE platform.chores, platform.deliveries;
