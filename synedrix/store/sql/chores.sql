-- name: add
INSERT INTO platform.chores (tenant_id, kind, subject, due_at) VALUES ($1, $2, $3, now() + make_interval(secs => $4))
ON CONFLICT (tenant_id, kind, subject) DO UPDATE SET due_at = excluded.due_at;

-- name: take_due
-- The next try is booked before this one is made, so a worker that dies loses nothing.
UPDATE platform.chores SET due_at = clock_timestamp() + make_interval(secs => $2)
WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM platform.chores WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
))
RETURNING tenant_id, kind, subject, due_at;

-- name: finish
-- Not if it has been asked for again meanwhile.
DELETE FROM platform.chores WHERE tenant_id = $1 AND kind = $2 AND subject = $3 AND due_at = $4;
