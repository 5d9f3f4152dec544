-- A goal's content. Each value is here once, as JSON, under `<goal id>-<salted digest>`, and other tables hold that id
-- behind a control character. The row named by the goal's id alone holds its salt.
CREATE TABLE runtime.payloads (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    payload_id text COLLATE "C",
    text text NOT NULL,
    parts text[],  -- The references in `text`, which stand for its large members.
    PRIMARY KEY (tenant_id, payload_id)
);
CALL platform.protect('runtime.payloads');

-- What a column holds, with a reference replaced by its value.
CREATE FUNCTION runtime.content(tenant text, kept json) RETURNS json LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    whole text;
    members text[];
    member text;
BEGIN
    SELECT text, parts INTO whole, members FROM runtime.payloads
    WHERE kept::text ~ '^"\\u000[12]' AND tenant_id = tenant AND payload_id = substr(kept #>> '{}', 2) COLLATE "C";
    FOREACH member IN ARRAY coalesce(members, '{}') LOOP
        whole := replace(whole, to_json(member)::text, runtime.content(tenant, to_json(member))::text);
    END LOOP;
    RETURN coalesce(whole::json, kept);
END $$;

CREATE FUNCTION runtime.content(tenant text, kept text) RETURNS text LANGUAGE sql STABLE
RETURN runtime.content(tenant, to_json(kept)) #>> '{}';

-- A goal of format 1 keeps its content in its records. `repairs` counts the versions that a fallback or a remediation made.
ALTER TABLE runtime.goals ADD audit_format integer NOT NULL DEFAULT 1, ADD repairs integer NOT NULL DEFAULT 0;
GRANT UPDATE (repairs) ON runtime.goals TO synedrix_runtime;

-- Such a version names the tasks that it redefines, and its plan and edges are only theirs. It has a row for a task only
-- if that task has changed in it.
ALTER TABLE runtime.task_graphs ADD repaired text[];
CALL platform.fix_columns('runtime.task_graphs');

-- The last version, up to this one, that has all its rows.
CREATE FUNCTION runtime.whole_version(tenant text, graph text, version integer) RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT graph_version FROM runtime.task_graphs
        WHERE tenant_id = tenant AND task_graph_id = graph AND graph_version <= version AND repaired IS NULL
        ORDER BY graph_version DESC LIMIT 1
    );
END $$;

-- Checking the body would read the table as its owner, whom row-level security binds too.
SET LOCAL check_function_bodies = off;
CREATE FUNCTION runtime.tasks_at(tenant text, graph text, version integer) RETURNS SETOF runtime.tasks
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT ON (task_id) * FROM runtime.tasks
    WHERE tenant_id = tenant AND task_graph_id = graph
        AND graph_version BETWEEN runtime.whole_version(tenant, graph, version) AND version
    ORDER BY task_id, graph_version DESC
$$;

-- The specification's views show content, and not references.
CREATE OR REPLACE VIEW runtime.policy_decisions WITH (security_invoker) AS
SELECT tenant_id, goal_id, event_id, entity_id AS task_id, timestamp AS decided_at, payload ->> 'stage' AS stage,
    payload ->> 'decision' AS decision, (payload ->> 'cleared')::boolean AS cleared, payload ->> 'binding' AS binding,
    payload -> 'approval_ids' AS approval_ids, (
        SELECT coalesce(json_agg(rule::jsonb || jsonb_build_object('reason', runtime.content(tenant_id, rule -> 'reason'))), '[]')
        FROM json_array_elements(policy_context -> 'rules') AS rule
    ) AS rules
FROM runtime.events WHERE event_type = 'policy.decided';

CREATE VIEW runtime.whole_outcomes WITH (security_invoker) AS
SELECT tenant_id, task_graph_id, outcome_id, execution_id, outcome_version, status, source, correlation_id, causation_id,
    runtime.content(tenant_id, result) AS result, runtime.content(tenant_id, errors) AS errors,
    (SELECT json_object_agg(key, runtime.content(tenant_id, value)) FROM json_each(execution_context)) AS execution_context,
    started_at, completed_at
FROM runtime.outcomes;
GRANT SELECT ON runtime.whole_outcomes TO synedrix_runtime;

CREATE OR REPLACE VIEW runtime.agent_invocation_outcomes WITH (security_invoker) AS
SELECT *, execution_context ->> 'invocation_id' AS invocation_id FROM runtime.whole_outcomes WHERE source ->> 'type' = 'agent';

CREATE OR REPLACE VIEW runtime.workflow_outcomes WITH (security_invoker) AS
SELECT * FROM runtime.whole_outcomes WHERE source ->> 'type' <> 'agent';

CREATE OR REPLACE VIEW runtime.agent_tool_call_records WITH (security_invoker) AS
SELECT tenant_id, task_graph_id, execution_id, invocation_id, hop AS hop_index, tool_id, side_effect_class,
    runtime.content(tenant_id, input) AS input, idempotency_key, decision_event_id, created_at
FROM runtime.effect_intents WHERE hop > 0;

CREATE OR REPLACE VIEW runtime.agent_tool_call_results WITH (security_invoker) AS
SELECT tenant_id, task_graph_id, execution_id, i.invocation_id, hop AS hop_index, r.status, r.happened,
    runtime.content(tenant_id, r.result) AS result, runtime.content(tenant_id, r.errors) AS errors, r.created_at
FROM runtime.effect_results r JOIN runtime.effect_intents i USING (tenant_id, task_graph_id, execution_id, hop)
WHERE hop > 0;
