DROP TABLE platform.wake_ups, platform.unprojected;
CALL platform.fix_columns('runtime.goals');

DROP INDEX runtime.one_goal_per_idempotency_key;
CREATE UNIQUE INDEX one_goal_per_idempotency_key ON runtime.goals (tenant_id, idempotency_key, clients_key)
    WHERE idempotency_key IS NOT NULL;
