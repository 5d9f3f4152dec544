-- name: take_due
-- The next try is booked before this one is made, so a projector that dies loses nothing.
UPDATE platform.unprojected SET due_at = clock_timestamp() + make_interval(secs => $2)
WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM platform.unprojected WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
))
RETURNING tenant_id, goal_id;

-- name: caught_up
DELETE FROM platform.unprojected WHERE tenant_id = $1 AND goal_id = $2 AND sequence <= $3;

-- name: still_behind
UPDATE platform.unprojected SET since = now(), due_at = now() + make_interval(secs => $3)
WHERE tenant_id = $1 AND goal_id = $2;

-- name: backlog
SELECT count(*), coalesce(extract(epoch FROM now() - min(since)), 0)::float8
FROM platform.unprojected WHERE $1::text IS NULL OR tenant_id = $1;

-- name: outcomes
SELECT o.* FROM unnest($3::text[]) AS wanted (outcome_id), LATERAL (
    SELECT outcome_id, status, source, execution_context FROM runtime.outcomes
    WHERE tenant_id = $1 AND task_graph_id = $2 AND outcome_id = wanted.outcome_id COLLATE "C" LIMIT 1
) o;

-- name: note_all
INSERT INTO platform.unprojected (tenant_id, goal_id, sequence)
SELECT tenant_id, goal_id, event_count FROM runtime.goals WHERE tenant_id = $1
ON CONFLICT (tenant_id, goal_id) DO UPDATE SET due_at = now() RETURNING goal_id;
