-- What 0007 and 0010 change of each stored goal. It is run for the tenant $1, on at most $3 goals after the id $2.
WITH batch AS (
    SELECT goal_id, status, parent IS NOT NULL OR caller IS NOT NULL OR idempotency_key = 'input:' || request_digest
        OR starts_with(idempotency_key, 'schedule:' || tenant_id || '/') AS key_is_ours
    FROM runtime.goals WHERE tenant_id = $1 AND goal_id > $2 ORDER BY goal_id LIMIT $3
), last AS (
    SELECT max(goal_id) AS goal_id FROM batch
), keys AS (
    UPDATE runtime.goals SET clients_key = false
    WHERE tenant_id = $1 AND goal_id = ANY (ARRAY(SELECT goal_id FROM batch WHERE key_is_ours))
), checkpoints AS (
    -- No agent can go on in a goal that cannot be replanned. A thread's id is its goal's, a hyphen, and more.
    DELETE FROM runtime.checkpoint_parts
    WHERE tenant_id = $1 AND thread_id > $2 AND thread_id < (SELECT goal_id || '.' FROM last)
        AND split_part(thread_id, '-', 1) IN (SELECT goal_id FROM batch WHERE status IN ('cancelled', 'completed'))
), due AS (
    INSERT INTO platform.due_work (tenant_id, kind, subject, due_at, since, sequence)
    SELECT $1, 'goal', goal_id, due_at, now(), NULL FROM platform.wake_ups
    WHERE tenant_id = $1 AND goal_id > $2 AND goal_id <= (TABLE last)
    UNION ALL
    SELECT $1, 'project', goal_id, due_at, since, sequence FROM platform.unprojected
    WHERE tenant_id = $1 AND goal_id > $2 AND goal_id <= (TABLE last)
    UNION ALL
    SELECT $1, 'lease', execution_id, lease_expires_at, now(), NULL FROM batch, LATERAL (
        SELECT execution_id, lease_expires_at FROM runtime.executions
        WHERE tenant_id = $1 AND task_graph_id = 't' || substr(goal_id, 2) AND status = 'running' OFFSET 0
    ) x WHERE batch.status IN ('active', 'suspended') AND lease_expires_at IS NOT NULL
)
SELECT (TABLE last), count(*) FROM batch
