-- name: add_tenant
INSERT INTO platform.tenants (tenant_id) VALUES ($1::text) ON CONFLICT DO NOTHING;

-- name: add
INSERT INTO platform.api_keys (key_id, key_hash, name, tenant_id, business_instance_id, roles, capabilities)
VALUES ($1::text, $2, $3, $4::text, $5, $6, $7)
RETURNING {key};

-- name: by_hash
SELECT name, tenant_id, business_instance_id, roles, capabilities
FROM platform.api_keys WHERE key_hash = $1 AND revoked_at IS NULL;

-- name: of_tenant
SELECT {key} FROM platform.api_keys WHERE tenant_id IS NOT DISTINCT FROM $1::text ORDER BY created_at;

-- name: revoke
UPDATE platform.api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE key_id = $1::text RETURNING {key};
