-- name: all
SELECT webhook_id, url, event_types, business_instance_id, created_at, secret
FROM runtime.webhooks WHERE tenant_id = $1 ORDER BY created_at;

-- name: add
INSERT INTO runtime.webhooks (tenant_id, webhook_id, url, event_types, business_instance_id, created_at, secret)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: remove
DELETE FROM runtime.webhooks
WHERE tenant_id = $1 AND webhook_id = $2 AND ($3::text IS NULL OR business_instance_id = $3) RETURNING true;

-- name: drop_deliveries
DELETE FROM platform.deliveries WHERE tenant_id = $1 AND webhook_id = $2;

-- name: take_due
-- The next try is booked before this one is made, so a relay that dies loses nothing.
WITH RECURSIVE hooks AS (
    -- One step through the index for each webhook, however long its line.
    (
        SELECT tenant_id, webhook_id, due_at FROM platform.deliveries WHERE failed_at IS NULL
        ORDER BY tenant_id, webhook_id, due_at LIMIT 1
    )
    UNION ALL
    SELECT following.* FROM hooks h, LATERAL (
        SELECT tenant_id, webhook_id, due_at FROM platform.deliveries
        WHERE failed_at IS NULL AND (tenant_id, webhook_id) > (h.tenant_id, h.webhook_id)
        ORDER BY tenant_id, webhook_id, due_at LIMIT 1
    ) following
), due AS (
    SELECT d.id, d.due_at, under_way + row_number() OVER (PARTITION BY h.webhook_id ORDER BY d.due_at, d.sequence) AS place
    FROM hooks h, cardinality(array_positions($3::text[], h.webhook_id)) under_way, LATERAL (
        SELECT ctid AS id, due_at, sequence FROM platform.deliveries
        WHERE failed_at IS NULL AND tenant_id = h.tenant_id AND webhook_id = h.webhook_id AND due_at <= now()
        ORDER BY due_at, sequence LIMIT greatest($4::integer - under_way, 0) FOR UPDATE SKIP LOCKED
    ) d
    WHERE h.due_at <= now()
), ranked AS (
    SELECT id, place, row_number() OVER (ORDER BY place, due_at) AS turn FROM due
)
UPDATE platform.deliveries SET attempts = attempts + 1, due_at = clock_timestamp() + make_interval(secs => $2)
WHERE ctid = ANY (ARRAY(SELECT id FROM ranked WHERE turn <= $1 AND (place = 1 OR turn <= $5)))
RETURNING tenant_id, webhook_id, goal_id, sequence, attempts;

-- name: retry
UPDATE platform.deliveries SET due_at = clock_timestamp() + make_interval(secs => $5)
WHERE tenant_id = $1 AND webhook_id = $2 AND goal_id = $3 AND sequence = $4;

-- name: give_up
UPDATE platform.deliveries SET due_at = 'infinity', failed_at = now(), failure = $5
WHERE tenant_id = $1 AND webhook_id = $2 AND goal_id = $3 AND sequence = $4;

-- name: done
DELETE FROM platform.deliveries
WHERE tenant_id = $1 AND webhook_id = $2 AND goal_id = $3 AND sequence = $4;

-- name: count_failed
SELECT webhook_id, count(*) FROM platform.deliveries WHERE tenant_id = $1 AND failed_at IS NOT NULL GROUP BY webhook_id;

-- name: failed
SELECT event_id, event_type, goal_id, attempts, failed_at, failure
FROM platform.deliveries d JOIN runtime.events USING (tenant_id, goal_id, sequence)
WHERE tenant_id = $1 AND webhook_id = $2 AND failed_at IS NOT NULL AND (d.goal_id, d.sequence) > ($3, $4)
ORDER BY d.goal_id, d.sequence LIMIT $5;

-- name: resend
WITH resent AS (
    UPDATE platform.deliveries SET attempts = 0, due_at = now(), created_at = now(), failed_at = NULL, failure = NULL
    WHERE tenant_id = $1 AND webhook_id = $2 AND failed_at IS NOT NULL
        AND ($3::text IS NULL OR goal_id || '-e' || sequence = $3)
    RETURNING true
)
SELECT count(*) FROM resent;
