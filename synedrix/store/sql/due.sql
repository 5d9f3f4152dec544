-- name: add
INSERT INTO platform.due_work (tenant_id, kind, subject, due_at) VALUES ($1, $2, $3, now() + make_interval(secs => $4))
ON CONFLICT (tenant_id, kind, subject) DO UPDATE SET due_at = excluded.due_at;

-- name: take
-- $1 has for each kind how many one line may have under way, and for how long a row is put off. So the next try is
-- booked before this one is made, and a worker that dies loses nothing. $2 names the line of each job under way.
WITH RECURSIVE lines AS (
    -- One step through the index for each line, however long it is.
    (SELECT line, kind, due_at FROM platform.due_work ORDER BY line, due_at LIMIT 1)
    UNION ALL
    SELECT following.* FROM lines l, LATERAL (
        SELECT line, kind, due_at FROM platform.due_work WHERE line > l.line ORDER BY line, due_at LIMIT 1
    ) following
), due AS (
    SELECT d.id FROM lines l, cardinality(array_positions($2::text[], l.line)) under_way, LATERAL (
        SELECT ctid AS id, due_at, sequence FROM platform.due_work WHERE line = l.line AND due_at <= now()
        ORDER BY due_at, sequence LIMIT greatest(($1::jsonb -> l.kind -> 0)::integer - under_way, 0) FOR UPDATE SKIP LOCKED
    ) d
    WHERE l.due_at <= now()
    ORDER BY under_way + row_number() OVER (PARTITION BY l.line ORDER BY d.due_at, d.sequence), d.due_at LIMIT $3
)
UPDATE platform.due_work
SET attempts = attempts + 1, due_at = clock_timestamp() + make_interval(secs => ($1::jsonb -> kind -> 1)::float8)
WHERE ctid = ANY (ARRAY(TABLE due))
RETURNING tenant_id, kind, subject, due_at, attempts, line;

-- name: finish
-- Not if it has been asked for again meanwhile.
DELETE FROM platform.due_work WHERE tenant_id = $1 AND kind = $2 AND subject = $3 AND due_at = $4;

-- name: drop
DELETE FROM platform.due_work WHERE tenant_id = $1 AND kind = $2 AND subject = $3;
