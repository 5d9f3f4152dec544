-- name: add
INSERT INTO runtime.schedules (tenant_id, schedule_id, business_instance_id, submitter, cron, time_zone, goal, overlap,
    catch_up_ms, key_id)
SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, key_id FROM platform.api_keys WHERE key_hash = $10 RETURNING *;

-- name: count
SELECT count(*) FROM runtime.schedules WHERE tenant_id = $1;

-- name: of_tenant
SELECT s.*, (
    SELECT count(*) FROM runtime.schedule_runs WHERE tenant_id = $1 AND schedule_id = s.schedule_id AND goal_id IS NULL
) AS queued, (
    SELECT coalesce(json_agg(latest), '[]') FROM (
        SELECT scheduled_for, cause, state, goal_id, asked_by,
            (SELECT status FROM runtime.goals WHERE tenant_id = $1 AND goal_id = r.goal_id)
        FROM runtime.schedule_runs r WHERE tenant_id = $1 AND schedule_id = s.schedule_id AND goal_id IS NOT NULL
        ORDER BY goal_id DESC LIMIT 10
    ) latest
) AS latest_goals
FROM runtime.schedules s WHERE tenant_id = $1 AND ($2::text IS NULL OR schedule_id = $2) ORDER BY created_at;

-- name: lock
SELECT * FROM runtime.schedules WHERE tenant_id = $1 AND schedule_id = $2 FOR NO KEY UPDATE;

-- name: runs
-- Those still to start and, with $3, those whose goal is open. A retry can open an ended goal again.
SELECT scheduled_for, cause, state, goal_id, asked_by FROM runtime.schedule_runs r
WHERE tenant_id = $1 AND schedule_id = $2 AND (goal_id IS NULL OR $3 AND (
    SELECT status <> ALL ($4::text[]) FROM runtime.goals WHERE tenant_id = $1 AND goal_id = r.goal_id
));

-- name: run
SELECT scheduled_for, cause, state, goal_id, asked_by, (SELECT status FROM runtime.goals WHERE tenant_id = $1 AND goal_id = r.goal_id)
FROM runtime.schedule_runs r WHERE tenant_id = $1 AND schedule_id = $2 AND scheduled_for = $3;

-- name: used_keys
SELECT key FROM unnest($2::text[]) key
WHERE EXISTS (SELECT FROM runtime.goals WHERE tenant_id = $1 AND idempotency_key = key AND NOT clients_key OFFSET 0);

-- name: save
WITH changed AS (
    INSERT INTO runtime.schedule_runs
    SELECT $1, $2, scheduled_for, cause, state, goal_id, asked_by FROM json_populate_recordset(NULL::runtime.schedule_runs, $3)
    ON CONFLICT (tenant_id, schedule_id, scheduled_for) DO UPDATE SET state = excluded.state, goal_id = excluded.goal_id
), gone AS (
    DELETE FROM runtime.schedule_runs WHERE tenant_id = $1 AND schedule_id = $2 AND scheduled_for = ANY ($4::timestamptz[])
)
UPDATE runtime.schedules
SET (seen_until, paused, last_fired_at, last_goal_id, last_error, not_run, not_run_total) = ($5, $6, $7, $8, $9, $10, $11)
WHERE tenant_id = $1 AND schedule_id = $2;

-- name: forget_old_runs
-- All but the latest hundred, and $3, whose goals are open.
DELETE FROM runtime.schedule_runs
WHERE tenant_id = $1 AND schedule_id = $2 AND scheduled_for <> ALL ($3::timestamptz[]) AND goal_id <= (
    SELECT goal_id FROM runtime.schedule_runs WHERE tenant_id = $1 AND schedule_id = $2 AND goal_id IS NOT NULL
    ORDER BY goal_id DESC OFFSET 100 LIMIT 1
);

-- name: remove
WITH runs AS (DELETE FROM runtime.schedule_runs WHERE tenant_id = $1 AND schedule_id = $2)
DELETE FROM runtime.schedules WHERE tenant_id = $1 AND schedule_id = $2;
