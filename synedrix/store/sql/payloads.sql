-- name: fetch
-- Keyed, not joined: a join could be planned as a scan of the whole tenant.
SELECT asked, p.text, p.parts FROM unnest($2::text[]) AS asked, LATERAL (
    SELECT text, parts FROM runtime.payloads WHERE tenant_id = $1 AND payload_id = substr(asked, 2) COLLATE "C" LIMIT 1
) p;
