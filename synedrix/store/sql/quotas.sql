-- name: lock
-- Always after the graph lock, and in the order given.
SELECT pg_advisory_xact_lock(hashtextextended(quota_id, 0)) FROM unnest($1::text[]) AS quota_id;

-- name: standing
-- The line goes round the tenants. Within one, it goes by priority and then by time in line.
SELECT asked.quota_id, q.last_start_at, others.queued, others.running, first.tenant_id, first.goal_id, q.window_seconds
FROM unnest($1::text[]) AS asked (quota_id)
LEFT JOIN LATERAL (SELECT * FROM platform.quotas WHERE quota_id = asked.quota_id COLLATE "C" LIMIT 1) q ON true
CROSS JOIN LATERAL (
    SELECT coalesce(sum(queued), 0) AS queued, coalesce(sum(running), 0) AS running FROM platform.slots
    WHERE quota_id = asked.quota_id COLLATE "C" AND queued + running > 0 AND (tenant_id, goal_id) <> ($2, $3)
) others
LEFT JOIN LATERAL (
    (SELECT tenant_id, goal_id FROM platform.slots
        WHERE quota_id = asked.quota_id COLLATE "C" AND waiting_since IS NOT NULL AND tenant_id > q.last_tenant_id
        ORDER BY tenant_id, priority, waiting_since LIMIT 1)
    UNION ALL
    (SELECT tenant_id, goal_id FROM platform.slots
        WHERE quota_id = asked.quota_id COLLATE "C" AND waiting_since IS NOT NULL
        ORDER BY tenant_id, priority, waiting_since LIMIT 1)
    LIMIT 1
) first ON true;

-- name: note
INSERT INTO platform.quotas AS q (quota_id, last_tenant_id, last_start_at, window_seconds) VALUES ($1, $2, $3, $4)
ON CONFLICT (quota_id) DO UPDATE
SET last_tenant_id = coalesce($2, q.last_tenant_id), last_start_at = coalesce($3, q.last_start_at),
    window_seconds = coalesce($4, q.window_seconds);

-- name: use
-- A goal that has just had its turn ($8) goes to the back of the line.
INSERT INTO platform.slots AS s (tenant_id, goal_id, quota_id, priority, queued, running, waiting_since)
VALUES ($1, $2, $3, $4, $5, $6, CASE WHEN $7 THEN clock_timestamp() END)
ON CONFLICT (tenant_id, goal_id, quota_id) DO UPDATE
SET queued = $5, running = $6,
    waiting_since = CASE WHEN $7 AND NOT $8 THEN coalesce(s.waiting_since, excluded.waiting_since)
        ELSE excluded.waiting_since END;

-- name: leave
DELETE FROM platform.slots WHERE tenant_id = $1 AND goal_id = $2 AND quota_id = ANY ($3::text[]);

-- name: share
SELECT concurrency, rate, top_priority FROM platform.tenants WHERE tenant_id = $1;

-- name: set_share
UPDATE platform.tenants SET concurrency = $2, rate = $3, top_priority = $4 WHERE tenant_id = $1;
