-- {table} is the tenant's or the platform's, where the tenant is empty.

-- name: add
INSERT INTO {table} (tenant_id, deployment_id, app, release_hash, release, activated_by) VALUES ($1, $2, $3, $4, $5, $6);

-- name: listed
SELECT deployment_id, app, release_hash, activated_by, activated_at, checked_at, drift,
    deployment_id = max(deployment_id) OVER (PARTITION BY app) AS active
FROM {table} WHERE tenant_id = $1 ORDER BY deployment_id DESC;

-- name: release
SELECT release FROM {table} WHERE tenant_id = $1 AND deployment_id = $2;

-- name: hashes
SELECT DISTINCT m ->> 'kind', m ->> 'id', m ->> 'version', m ->> 'sha256'
FROM {table}, json_array_elements(release -> 'body' -> 'manifests') m WHERE tenant_id = $1 AND app = $2;

-- name: checked
UPDATE {table} SET checked_at = now(), drift = $3 WHERE tenant_id = $1 AND deployment_id = $2;
