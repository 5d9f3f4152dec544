-- name: add_tenant
INSERT INTO platform.tenants (tenant_id) VALUES ($1::text) ON CONFLICT DO NOTHING;

-- name: add
INSERT INTO platform.api_keys (key_id, key_hash, name, tenant_id, business_instance_id, roles, capabilities)
VALUES ($1::text, $2, $3, $4::text, $5, $6, $7)
RETURNING {key};

-- name: by_hash
SELECT {key} FROM platform.api_keys WHERE key_hash = $1 AND revoked_at IS NULL;

-- name: of_tenant
SELECT {key} FROM platform.api_keys WHERE tenant_id IS NOT DISTINCT FROM $1::text ORDER BY created_at;

-- name: revoke
UPDATE platform.api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE key_id = $1::text RETURNING {key};

-- name: add_session
WITH expired AS (DELETE FROM platform.sessions WHERE expires_at < now())
INSERT INTO platform.sessions
SELECT $1, key_id, $3, now() + make_interval(secs => $4) FROM platform.api_keys WHERE key_hash = $2;

-- name: trade_link
UPDATE platform.sessions SET token_hash = $2, is_link = false, expires_at = now() + make_interval(secs => $3)
WHERE token_hash = $1 AND is_link AND expires_at > now() RETURNING true;

-- name: by_session
SELECT {key} FROM platform.sessions JOIN platform.api_keys USING (key_id)
WHERE token_hash = $1 AND NOT is_link AND expires_at > now() AND revoked_at IS NULL;

-- name: end_session
DELETE FROM platform.sessions WHERE token_hash = $1;

-- name: by_id
SELECT {key} FROM platform.api_keys WHERE key_id = $1::text AND revoked_at IS NULL;
