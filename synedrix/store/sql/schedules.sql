-- name: add
INSERT INTO runtime.schedules (tenant_id, schedule_id, business_instance_id, submitter, cron, time_zone, goal, key_id)
SELECT $1, $2, $3, $4, $5, $6, $7, key_id FROM platform.api_keys WHERE key_hash = $8 RETURNING *;

-- name: of_tenant
SELECT * FROM runtime.schedules WHERE tenant_id = $1 AND ($2::text IS NULL OR schedule_id = $2) ORDER BY created_at;

-- name: remove
DELETE FROM runtime.schedules WHERE tenant_id = $1 AND schedule_id = $2;

-- name: fired
-- Two workers may be at one schedule, and the slower must not set it back.
UPDATE runtime.schedules
SET last_fired_at = coalesce($5, last_fired_at), last_goal_id = coalesce($3, last_goal_id), last_error = $4
WHERE tenant_id = $1 AND schedule_id = $2 AND coalesce(last_fired_at < $5::timestamptz, true);
