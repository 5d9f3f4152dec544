-- One row for each execution of an agent, stored before the agent is called.
CREATE TABLE runtime.agent_invocations (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    task_graph_id text COLLATE "C",
    execution_id text COLLATE "C",
    invocation_id text NOT NULL,
    correlation_id text NOT NULL,
    causation_id text NOT NULL,
    agent_id text NOT NULL,
    runtime_engine text NOT NULL,
    execution_pattern text NOT NULL,
    deployment_mode text NOT NULL,
    active_tool_set json NOT NULL,
    thread_id text,
    release json,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant_id, task_graph_id, execution_id),
    FOREIGN KEY (tenant_id, task_graph_id, execution_id) REFERENCES runtime.executions
);

-- LangGraph's checkpoints. A channel's value is stored once for each of its versions, not for each checkpoint.
--
--   kind        id              name        position
--   checkpoint  checkpoint id   ''          0
--   value       channel         version     0
--   write       checkpoint id   task id     its index among the task's writes
CREATE TABLE runtime.checkpoint_parts (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    thread_id text COLLATE "C",
    namespace text COLLATE "C",
    kind text COLLATE "C" CHECK (kind IN ('checkpoint', 'value', 'write')),
    id text COLLATE "C",
    name text COLLATE "C",
    position integer,
    encoding text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (tenant_id, thread_id, namespace, kind, id, name, position)
);

CALL platform.protect('runtime.agent_invocations');
CALL platform.protect('runtime.checkpoint_parts', '{encoding, data}', erasable => true);

-- The specification's names for parts of the shared tables.
CREATE VIEW runtime.agent_invocation_outcomes WITH (security_invoker) AS
SELECT *, execution_context ->> 'invocation_id' AS invocation_id FROM runtime.outcomes WHERE source ->> 'type' = 'agent';

CREATE VIEW runtime.workflow_outcomes WITH (security_invoker) AS
SELECT * FROM runtime.outcomes WHERE source ->> 'type' <> 'agent';

CREATE VIEW runtime.agent_tool_call_records WITH (security_invoker) AS
SELECT tenant_id, task_graph_id, execution_id, invocation_id, hop AS hop_index, tool_id, side_effect_class, input,
    idempotency_key, decision_event_id, created_at
FROM runtime.effect_intents WHERE hop > 0;

CREATE VIEW runtime.agent_tool_call_results WITH (security_invoker) AS
SELECT tenant_id, task_graph_id, execution_id, i.invocation_id, hop AS hop_index, r.status, r.happened, r.result,
    r.errors, r.created_at
FROM runtime.effect_results r JOIN runtime.effect_intents i USING (tenant_id, task_graph_id, execution_id, hop)
WHERE hop > 0;

GRANT SELECT ON runtime.agent_invocation_outcomes, runtime.workflow_outcomes, runtime.agent_tool_call_records,
    runtime.agent_tool_call_results TO synedrix_runtime;
