-- name: all
SELECT webhook_id, url, event_types, business_instance_id, created_at, secret
FROM runtime.webhooks WHERE tenant_id = $1 ORDER BY created_at;

-- name: add
INSERT INTO runtime.webhooks (tenant_id, webhook_id, url, event_types, business_instance_id, created_at, secret)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: remove
DELETE FROM runtime.webhooks
WHERE tenant_id = $1 AND webhook_id = $2 AND ($3::text IS NULL OR business_instance_id = $3) RETURNING true;

-- name: take_due
-- The next try is booked before this one is made, so a relay that dies loses nothing.
UPDATE platform.deliveries SET attempts = attempts + 1, due_at = clock_timestamp() + make_interval(secs => $2)
WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM platform.deliveries WHERE due_at <= now() ORDER BY due_at, sequence LIMIT $1 FOR UPDATE SKIP LOCKED
))
RETURNING tenant_id, webhook_id, goal_id, sequence, attempts;

-- name: retry
UPDATE platform.deliveries SET due_at = clock_timestamp() + make_interval(secs => $5)
WHERE tenant_id = $1 AND webhook_id = $2 AND goal_id = $3 AND sequence = $4;

-- name: done
DELETE FROM platform.deliveries
WHERE tenant_id = $1 AND webhook_id = $2 AND goal_id = $3 AND sequence = $4;
