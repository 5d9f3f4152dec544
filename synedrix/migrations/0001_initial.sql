-- `runtime` holds what tenants own, under forced row-level security. `platform` holds what must span tenants, and no
-- tenant content. Values are `json`, not `jsonb`, which would reorder keys and respell numbers under their hashes.
--
-- A table that a step reads has one full index. With a second, a plan made while the table was small could choose it
-- and scan a whole tenant for each row.

CREATE SCHEMA runtime;

CREATE FUNCTION platform.refuse_change() RETURNS trigger LANGUAGE plpgsql SET search_path = '' AS $$
BEGIN
    RAISE EXCEPTION '% on %.% would rewrite history', TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME
        USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TABLE platform.tenants (
    tenant_id text COLLATE "C" PRIMARY KEY,
    concurrency integer,
    rate text,
    top_priority integer NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE platform.api_keys (
    key_id text COLLATE "C" PRIMARY KEY,
    key_hash bytea NOT NULL UNIQUE,
    name text NOT NULL,
    tenant_id text COLLATE "C" REFERENCES platform.tenants,
    business_instance_id text,
    roles text[] NOT NULL,
    capabilities text[],
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    CONSTRAINT an_instance_is_within_a_tenant CHECK (business_instance_id IS NULL OR tenant_id IS NOT NULL)
);

-- Raised with every change to executors, their availability, policies or webhooks, so that caches of them are exact.
CREATE TABLE platform.registry (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    revision bigint NOT NULL
);
INSERT INTO platform.registry (revision) VALUES (1);

-- An offer's id is a digest, since the executor may be a tenant's own.
CREATE TABLE platform.offers (
    offer_id text COLLATE "C" PRIMARY KEY,
    offered_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL,
    available boolean NOT NULL
);

CREATE TABLE platform.executors (
    offer_id text COLLATE "C" PRIMARY KEY,
    declaration json NOT NULL
);

CREATE TABLE platform.policies (
    policy_id text COLLATE "C",
    version integer,
    document json NOT NULL,
    applied_by text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (policy_id, version)
);

CREATE TABLE platform.wake_ups (
    tenant_id text COLLATE "C",
    goal_id text COLLATE "C",
    due_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, goal_id)
);
CREATE INDEX wake_ups_by_due_time ON platform.wake_ups (due_at);

-- A concurrency or rate limit, of a tenant or of an executor.
CREATE TABLE platform.quotas (
    quota_id text COLLATE "C" PRIMARY KEY,
    last_tenant_id text COLLATE "C",
    last_start_at timestamptz,
    window_seconds integer  -- Of the rate that that start was counted under.
);

-- What each goal has of a limit, and its place in line for more.
CREATE TABLE platform.slots (
    tenant_id text COLLATE "C",
    goal_id text COLLATE "C",
    quota_id text COLLATE "C",
    priority integer NOT NULL,
    queued integer NOT NULL,
    running integer NOT NULL,
    waiting_since timestamptz,
    PRIMARY KEY (tenant_id, goal_id, quota_id)
);
CREATE INDEX slots_held ON platform.slots (quota_id) WHERE queued + running > 0;
CREATE INDEX the_line ON platform.slots (quota_id, tenant_id, priority, waiting_since) WHERE waiting_since IS NOT NULL;

CREATE TABLE platform.deliveries (
    tenant_id text COLLATE "C",
    webhook_id text COLLATE "C",
    goal_id text COLLATE "C",
    sequence integer,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, webhook_id, goal_id, sequence)
);
CREATE INDEX deliveries_by_due_time ON platform.deliveries (due_at);

CREATE TABLE runtime.executors (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    offer_id text COLLATE "C",
    declaration json NOT NULL,
    PRIMARY KEY (tenant_id, offer_id)
);

CREATE TABLE runtime.policies (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    business_instance_id text COLLATE "C",  -- Empty for the whole tenant, as part of a key cannot be null.
    policy_id text COLLATE "C",
    version integer,
    document json NOT NULL,
    applied_by text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, business_instance_id, policy_id, version)
);

CREATE TABLE runtime.webhooks (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    webhook_id text COLLATE "C",
    business_instance_id text,
    url text NOT NULL,
    event_types text[] NOT NULL,
    secret text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, webhook_id)
);

-- The columns from `revision` on are the goal's head. Locking this row is the graph lock.
CREATE TABLE runtime.goals (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    goal_id text COLLATE "C",
    business_instance_id text,
    correlation_id text NOT NULL,
    submitter text NOT NULL,
    created_at timestamptz NOT NULL,
    purpose text NOT NULL,
    input json NOT NULL,
    priority integer NOT NULL,
    planning json,
    parent json,
    idempotency_key text COLLATE "C",
    request_digest text,
    revision integer NOT NULL DEFAULT 0,
    graph_version integer NOT NULL DEFAULT 0,
    status text NOT NULL DEFAULT 'validated',
    paused boolean NOT NULL DEFAULT false,
    output json,
    clock timestamptz,
    serial integer NOT NULL DEFAULT 0,
    event_count integer NOT NULL DEFAULT 0,
    event_hash text NOT NULL DEFAULT '',
    check_at timestamptz,
    due_at timestamptz,
    authors text[] NOT NULL DEFAULT '{}',
    blocked_calls text[] NOT NULL DEFAULT '{}',
    owed json NOT NULL DEFAULT '{}',
    slots json NOT NULL DEFAULT '{}',  -- Its rows of `platform.slots`, so that a step writes only what differs.
    caller json,  -- The lineage given by another orchestrator, if one invoked an agent.
    proposal json,  -- The request to accept the plan, while that is pending.
    PRIMARY KEY (tenant_id, goal_id),
    CONSTRAINT an_active_goal_has_a_due_time CHECK (status <> 'active' OR due_at IS NOT NULL)
) WITH (fillfactor = 80);
CREATE UNIQUE INDEX one_goal_per_idempotency_key ON runtime.goals (tenant_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

CREATE TABLE runtime.task_graphs (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    graph_version integer,
    business_instance_id text,
    goal_id text COLLATE "C" NOT NULL,
    planning_mode text NOT NULL CHECK (planning_mode IN ('recipe', 'adapted', 'composed', 'dynamic')),
    status text NOT NULL CHECK (status IN ('proposed', 'validated', 'active', 'suspended', 'completed',
        'partially_completed', 'failed', 'blocked', 'cancelled')),
    created_by text NOT NULL,
    created_at timestamptz NOT NULL,
    activated_at timestamptz,
    completed_at timestamptz,
    superseded_at timestamptz,
    correlation_id text NOT NULL,
    graph_hash text NOT NULL,
    replan_trigger text,
    replan_reason text,
    plan json NOT NULL,
    output json,
    PRIMARY KEY (tenant_id, task_graph_id, graph_version),
    FOREIGN KEY (tenant_id, goal_id) REFERENCES runtime.goals,
    CONSTRAINT a_graph_identity_has_one_goal CHECK (task_graph_id = 't' || substr(goal_id, 2)),
    CONSTRAINT a_replan_has_a_reason CHECK ((graph_version > 1) = (replan_reason IS NOT NULL))
);

CREATE TABLE runtime.tasks (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    graph_version integer,
    task_id text COLLATE "C",
    business_instance_id text,
    position integer NOT NULL,
    task_type text NOT NULL,
    purpose text NOT NULL,
    required_capability text NOT NULL,
    executor json NOT NULL,
    input_payload json NOT NULL,
    timeout_ms bigint NOT NULL,
    side_effect_class text NOT NULL,
    policy_required boolean NOT NULL,
    approval_mode text NOT NULL,
    idempotency_required boolean NOT NULL,
    idempotent boolean NOT NULL,
    optional boolean NOT NULL,
    "when" json,
    approval json,
    retry json NOT NULL,
    fallback json,
    remediation json,
    app text NOT NULL,
    inline boolean NOT NULL,
    active_tool_set json,
    for_each json,
    item_index integer,  -- Set in the row of one item of a `for_each`, whose id is `task_id[item_index]`.
    release json,
    created_at timestamptz NOT NULL,
    revision integer NOT NULL DEFAULT 0,  -- The goal's revision when this task or its execution last changed.
    status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'runnable', 'running', 'waiting_approval',
        'retrying', 'succeeded', 'failed', 'blocked', 'skipped', 'cancelled')),
    reason_code text,
    reason_message text,
    input json,
    started_at timestamptz,
    completed_at timestamptz,
    execution_id text COLLATE "C",
    approval_id text COLLATE "C",
    outcome_id text COLLATE "C",
    attempts integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    losses integer NOT NULL DEFAULT 0,
    partial boolean NOT NULL DEFAULT false,
    stopped boolean NOT NULL DEFAULT false,
    uncertain boolean NOT NULL DEFAULT false,
    proven boolean NOT NULL DEFAULT false,
    due_at timestamptz,
    wait_token text,
    cause text,
    granted jsonb,
    conversation json,
    sub_goal_id text,
    PRIMARY KEY (tenant_id, task_graph_id, graph_version, task_id),
    FOREIGN KEY (tenant_id, task_graph_id, graph_version) REFERENCES runtime.task_graphs
);
CREATE INDEX tasks_changed_since ON runtime.tasks (tenant_id, task_graph_id, graph_version, revision)
    WHERE revision > 0;

CREATE TABLE runtime.task_edges (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    graph_version integer,
    edge_id text COLLATE "C",
    source_task_id text COLLATE "C" NOT NULL,
    target_task_id text COLLATE "C" NOT NULL,
    edge_type text NOT NULL CHECK (edge_type IN ('requires', 'conditional', 'data', 'governance')),
    accepts text NOT NULL,
    condition json,
    PRIMARY KEY (tenant_id, task_graph_id, graph_version, edge_id),
    FOREIGN KEY (tenant_id, task_graph_id, graph_version, source_task_id) REFERENCES runtime.tasks,
    FOREIGN KEY (tenant_id, task_graph_id, graph_version, target_task_id) REFERENCES runtime.tasks
);

CREATE TABLE runtime.executions (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    execution_id text COLLATE "C",
    business_instance_id text,
    graph_version integer NOT NULL,
    task_id text COLLATE "C" NOT NULL,
    item_index integer,
    attempt integer NOT NULL,
    executor_type text NOT NULL,
    executor_id text NOT NULL,
    executor_version text NOT NULL,
    status text NOT NULL
        CHECK (status IN ('started', 'running', 'waiting', 'completed', 'failed', 'timed_out', 'cancelled')),
    correlation_id text NOT NULL,
    causation_id text NOT NULL,
    outcome_id text COLLATE "C",
    invocation_id text,
    started_at timestamptz NOT NULL,
    completed_at timestamptz,
    worker_id text,
    lease_id text,  -- Null once revoked. An execution that its worker ended keeps it.
    lease_expires_at timestamptz,
    inline boolean NOT NULL,
    effect_intended boolean NOT NULL,
    offer_id text COLLATE "C",  -- Set while a tenant's own worker may take it.
    PRIMARY KEY (tenant_id, task_graph_id, execution_id),
    FOREIGN KEY (tenant_id, task_graph_id, graph_version, task_id) REFERENCES runtime.tasks,
    CONSTRAINT an_ended_execution_has_an_outcome
        CHECK ((status IN ('started', 'running', 'waiting')) = (outcome_id IS NULL))
) WITH (fillfactor = 80);
CREATE INDEX executions_on_offer ON runtime.executions (tenant_id, offer_id, execution_id) WHERE offer_id IS NOT NULL;

CREATE TABLE runtime.outcomes (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    outcome_id text COLLATE "C",
    execution_id text COLLATE "C",  -- Null when a person resolved an unknown outcome.
    outcome_version text NOT NULL,
    status text NOT NULL
        CHECK (status IN ('success', 'partial', 'failure', 'blocked', 'escalated', 'timeout', 'skipped')),
    source json NOT NULL,
    correlation_id text NOT NULL,
    causation_id text NOT NULL,
    result json,
    errors json NOT NULL,
    execution_context json NOT NULL,
    started_at timestamptz NOT NULL,
    completed_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, task_graph_id, outcome_id),
    FOREIGN KEY (tenant_id, task_graph_id, execution_id) REFERENCES runtime.executions,
    CONSTRAINT a_success_has_no_errors CHECK (status <> 'success' OR errors::text = '[]')
);
CREATE UNIQUE INDEX one_outcome_per_execution ON runtime.outcomes (tenant_id, task_graph_id, execution_id)
    WHERE execution_id IS NOT NULL;

CREATE TABLE runtime.approvals (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    goal_id text COLLATE "C",
    approval_id text COLLATE "C",
    business_instance_id text,
    graph_version integer NOT NULL,
    task_id text NOT NULL,
    item_index integer,
    kind text NOT NULL,
    status text NOT NULL CHECK (status IN ('pending', 'approved', 'rejected', 'expired', 'withdrawn')),
    required_capability text NOT NULL,
    executor json NOT NULL,
    side_effect_class text NOT NULL,
    input json NOT NULL,
    binding text NOT NULL,
    idempotency_key text NOT NULL,
    reasons json NOT NULL,
    rules json NOT NULL,
    votes json NOT NULL,
    submitter text NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    decided_at timestamptz,
    PRIMARY KEY (tenant_id, goal_id, approval_id),
    FOREIGN KEY (tenant_id, goal_id) REFERENCES runtime.goals
);
CREATE INDEX the_inbox ON runtime.approvals (tenant_id, goal_id, approval_id) WHERE status = 'pending';

CREATE TABLE runtime.events (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    goal_id text COLLATE "C",
    sequence integer,
    event_id text NOT NULL,
    event_type text NOT NULL,
    domain text NOT NULL,
    entity_type text NOT NULL,
    entity_id text NOT NULL,
    source_type text NOT NULL,
    source_id text NOT NULL,
    timestamp timestamptz NOT NULL,
    correlation_id text NOT NULL,
    causation_id text NOT NULL,
    payload json NOT NULL,
    policy_context json,
    severity text,
    version text NOT NULL,
    hash text NOT NULL,
    PRIMARY KEY (tenant_id, goal_id, sequence),
    FOREIGN KEY (tenant_id, goal_id) REFERENCES runtime.goals
);

-- `hop` is a call's position within its execution. A task's own call is at 0, and an agent's tool calls follow.
CREATE TABLE runtime.effect_intents (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    execution_id text COLLATE "C",
    hop integer DEFAULT 0,
    task_id text NOT NULL,
    capability text NOT NULL,
    idempotency_key text NOT NULL,
    binding text NOT NULL,
    input_digest text NOT NULL,
    decision_event_id text NOT NULL,
    invocation_id text,  -- The rest is a tool call's. A task has these in its own row.
    tool_id text,
    executor json,
    side_effect_class text,
    input json,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant_id, task_graph_id, execution_id, hop),
    FOREIGN KEY (tenant_id, task_graph_id, execution_id) REFERENCES runtime.executions
);

CREATE TABLE runtime.effect_results (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    execution_id text COLLATE "C",
    hop integer DEFAULT 0,
    happened boolean,  -- Null when the worker could not tell.
    outcome_id text,  -- Null when the result came late.
    status text,  -- These three are a tool call's, which has no outcome of its own.
    result json,
    errors json,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant_id, task_graph_id, execution_id, hop),
    FOREIGN KEY (tenant_id, task_graph_id, execution_id, hop) REFERENCES runtime.effect_intents
);

CREATE TABLE runtime.late_reports (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    execution_id text COLLATE "C",
    lease_id text,
    status text NOT NULL,
    result json,
    errors json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant_id, task_graph_id, execution_id, lease_id),
    FOREIGN KEY (tenant_id, task_graph_id, execution_id) REFERENCES runtime.executions
);

CREATE VIEW runtime.policy_decisions WITH (security_invoker) AS
SELECT tenant_id, goal_id, event_id, entity_id AS task_id, timestamp AS decided_at, payload ->> 'stage' AS stage,
    payload ->> 'decision' AS decision, (payload ->> 'cleared')::boolean AS cleared, payload ->> 'binding' AS binding,
    payload -> 'approval_ids' AS approval_ids, policy_context -> 'rules' AS rules
FROM runtime.events WHERE event_type = 'policy.decided';

-- Makes a table tenant-owned. Only the columns named can change, and only in rows that are not `frozen`.
CREATE PROCEDURE platform.protect(name regclass, changing text[] = '{}', frozen text = NULL, erasable boolean = false)
LANGUAGE plpgsql SET search_path = '' AS $$
DECLARE
    fixed text := (
        SELECT string_agg(quote_ident(attname), ', ') FROM pg_catalog.pg_attribute
        WHERE attrelid = name AND attnum > 0 AND NOT attisdropped AND attname <> ALL (changing)
    );
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
    -- A setting that was once set reads as '' afterwards, not as null.
    EXECUTE format(
        $p$CREATE POLICY own_tenant ON %s USING (tenant_id = nullif(current_setting('app.tenant_id', true), ''))$p$, name
    );
    EXECUTE format('GRANT SELECT, INSERT %s ON %s TO synedrix_runtime', CASE WHEN erasable THEN ', DELETE' END, name);
    EXECUTE format(
        'CREATE TRIGGER history_stays BEFORE UPDATE OF %s %s OR TRUNCATE ON %s EXECUTE FUNCTION platform.refuse_change()',
        fixed, CASE WHEN NOT erasable THEN 'OR DELETE' END, name
    );
    IF changing <> '{}' THEN
        EXECUTE format('GRANT UPDATE (%s) ON %s TO synedrix_runtime', array_to_string(changing, ', '), name);
    END IF;
    IF frozen IS NOT NULL THEN
        EXECUTE format(
            'CREATE TRIGGER endings_stay BEFORE UPDATE ON %s FOR EACH ROW WHEN (%s) '
            'EXECUTE FUNCTION platform.refuse_change()', name, frozen
        );
    END IF;
END $$;
REVOKE EXECUTE ON PROCEDURE platform.protect FROM PUBLIC;

CALL platform.protect('runtime.executors', '{declaration}');
CALL platform.protect('runtime.policies');
CALL platform.protect('runtime.webhooks', erasable => true);
CALL platform.protect('runtime.goals', '{revision, graph_version, status, paused, output, clock, serial, event_count,
    event_hash, check_at, due_at, authors, blocked_calls, owed, slots, proposal}');
CALL platform.protect('runtime.task_graphs', '{status, activated_at, completed_at, superseded_at}',
    'OLD.superseded_at IS NOT NULL');
CALL platform.protect('runtime.tasks', '{revision, status, reason_code, reason_message, input, started_at, completed_at,
    execution_id, approval_id, outcome_id, attempts, failures, losses, partial, stopped, uncertain, proven, due_at,
    wait_token, cause, granted, conversation, sub_goal_id}', 'OLD.completed_at IS NOT NULL');
CALL platform.protect('runtime.task_edges');
CALL platform.protect('runtime.executions', '{status, outcome_id, invocation_id, causation_id, started_at, completed_at,
    worker_id, lease_id, lease_expires_at, inline, effect_intended, offer_id}', 'OLD.outcome_id IS NOT NULL');
CALL platform.protect('runtime.outcomes');
CALL platform.protect('runtime.approvals', '{status, votes, decided_at}', 'OLD.decided_at IS NOT NULL');
CALL platform.protect('runtime.events');
CALL platform.protect('runtime.effect_intents');
CALL platform.protect('runtime.effect_results');
CALL platform.protect('runtime.late_reports');

GRANT USAGE ON SCHEMA platform, runtime TO synedrix_runtime;
GRANT SELECT ON platform.migrations, runtime.policy_decisions TO synedrix_runtime;
GRANT SELECT, INSERT ON platform.policies TO synedrix_runtime;
GRANT SELECT, INSERT, UPDATE (concurrency, rate, top_priority) ON platform.tenants TO synedrix_runtime;
GRANT SELECT, INSERT, UPDATE (revoked_at) ON platform.api_keys TO synedrix_runtime;
GRANT SELECT, UPDATE ON platform.registry TO synedrix_runtime;
GRANT SELECT, INSERT, UPDATE ON platform.executors, platform.quotas TO synedrix_runtime;
GRANT SELECT, INSERT, UPDATE, DELETE ON platform.offers, platform.wake_ups, platform.deliveries, platform.slots
    TO synedrix_runtime;
