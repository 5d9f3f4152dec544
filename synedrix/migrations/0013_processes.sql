-- Loops, races, groups, forms and undoing.
ALTER TABLE runtime.tasks ADD repeat json, ADD race text, ADD "group" json, ADD compensation json, ADD follow_up json;
CALL platform.fix_columns('runtime.tasks');

ALTER TABLE runtime.task_graphs ADD former_tasks json;
CALL platform.fix_columns('runtime.task_graphs');

ALTER TABLE runtime.goals ADD labels json NOT NULL DEFAULT '{}', ADD scheduled_for timestamptz, ADD message json,
    ADD compensates text, ADD compensation_goal_id text;
GRANT UPDATE (compensation_goal_id) ON runtime.goals TO synedrix_runtime;
CALL platform.fix_columns('runtime.goals');

ALTER TABLE runtime.approvals ADD form json, ADD answer json, ADD follow_ups json, ADD deputies json;
GRANT UPDATE (answer, deputies) ON runtime.approvals TO synedrix_runtime;
CALL platform.fix_columns('runtime.approvals');

-- `address` is a digest of the name and the key. A message that has been taken is frozen, so that a second goal's
-- transaction fails.
CREATE TABLE runtime.messages (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    reference text COLLATE "C",
    message_id text NOT NULL,
    business_instance_id text,
    address text COLLATE "C" NOT NULL,
    name text NOT NULL,
    key text,
    payload json,
    sender text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    goal_id text,
    task_id text,
    PRIMARY KEY (tenant_id, reference)
);
CREATE INDEX messages_to_take ON runtime.messages (tenant_id, address, created_at) WHERE goal_id IS NULL;
CALL platform.protect('runtime.messages', '{goal_id, task_id}', 'OLD.goal_id IS NOT NULL');

-- The tasks that wait for a message.
CREATE TABLE runtime.receivers (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    goal_id text COLLATE "C",
    task_id text COLLATE "C",
    business_instance_id text,
    address text COLLATE "C" NOT NULL,
    since timestamptz NOT NULL DEFAULT clock_timestamp(),
    passed_over text[] NOT NULL,  -- The messages that broke its schema.
    PRIMARY KEY (tenant_id, goal_id, task_id)
);
CREATE INDEX receivers_in_line ON runtime.receivers (tenant_id, address, since) WHERE address <> '';
CALL platform.protect('runtime.receivers', '{address, since, passed_over}', erasable => true);

CREATE TABLE runtime.triggers (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    trigger_id text COLLATE "C",
    business_instance_id text,
    key_id text NOT NULL,  -- Its goals are submitted as this key's holder, for as long as the key lasts.
    submitter text NOT NULL,
    name text NOT NULL,
    goal json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_goal_id text,
    refused integer NOT NULL DEFAULT 0,
    last_error text,
    PRIMARY KEY (tenant_id, trigger_id)
);
CALL platform.protect('runtime.triggers', '{last_goal_id, refused, last_error}', erasable => true);
