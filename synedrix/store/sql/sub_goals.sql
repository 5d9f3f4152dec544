-- name: of_call
SELECT goal_id FROM runtime.goals WHERE tenant_id = $1 AND NOT clients_key AND idempotency_key = coalesce(
    (SELECT goal_key FROM runtime.shared_goal_calls WHERE tenant_id = $1 AND call_key = $2), 'sub-goal:' || $2
);

-- name: share
INSERT INTO runtime.shared_goal_calls (tenant_id, call_key, goal_key, goal_id, task_id) VALUES ($1, $2, $3, $4, $5);

-- name: leave
-- Whether any other call has the same goal.
WITH gone AS (DELETE FROM runtime.shared_goal_calls WHERE tenant_id = $1 AND call_key = $2 RETURNING goal_key)
SELECT EXISTS (SELECT FROM runtime.shared_goal_calls JOIN gone USING (goal_key) WHERE tenant_id = $1 AND call_key <> $2);

-- name: callers
SELECT parent ->> 'goal_id', parent ->> 'task_id' FROM runtime.goals
WHERE tenant_id = $1 AND goal_id = $2 AND parent IS NOT NULL
UNION
SELECT c.goal_id, c.task_id FROM runtime.goals g, runtime.shared_goal_calls c
WHERE g.tenant_id = $1 AND g.goal_id = $2 AND NOT g.clients_key AND c.tenant_id = $1 AND c.goal_key = g.idempotency_key;
