-- For a table that has gained a column: whatever no process may change is fixed for the owner too.
CREATE PROCEDURE platform.fix_columns(name regclass) LANGUAGE plpgsql SET search_path = '' AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER history_stays BEFORE UPDATE OF %s %s OR TRUNCATE ON %s '
        'EXECUTE FUNCTION platform.refuse_change()',
        (SELECT string_agg(quote_ident(attname), ', ') FROM pg_catalog.pg_attribute WHERE attrelid = name AND attnum > 0
            AND NOT attisdropped AND NOT has_column_privilege('synedrix_runtime', name, attnum, 'UPDATE')),
        CASE WHEN NOT has_table_privilege('synedrix_runtime', name, 'DELETE') THEN 'OR DELETE' END, name
    );
END $$;
REVOKE EXECUTE ON PROCEDURE platform.fix_columns FROM PUBLIC;

-- The owner is bound by row-level security too, and would see no row to change.
ALTER TABLE runtime.goals NO FORCE ROW LEVEL SECURITY;
ALTER TABLE runtime.checkpoint_parts NO FORCE ROW LEVEL SECURITY;

-- Clients' idempotency keys and those that Synedrix makes get a name space each.
ALTER TABLE runtime.goals ADD clients_key boolean NOT NULL DEFAULT true;
UPDATE runtime.goals SET clients_key = false
WHERE idempotency_key IS NOT NULL AND (
    parent IS NOT NULL OR caller IS NOT NULL OR idempotency_key = 'input:' || request_digest
    OR starts_with(idempotency_key, 'schedule:' || tenant_id || '/')
);
CALL platform.fix_columns('runtime.goals');
DROP INDEX runtime.one_goal_per_idempotency_key;
CREATE UNIQUE INDEX one_goal_per_idempotency_key ON runtime.goals (tenant_id, idempotency_key, clients_key)
    WHERE idempotency_key IS NOT NULL;

-- No agent can go on in a goal that cannot be replanned.
DELETE FROM runtime.checkpoint_parts p USING runtime.goals g
WHERE g.tenant_id = p.tenant_id AND g.goal_id = split_part(p.thread_id, '-', 1) AND g.status IN ('cancelled', 'completed');

ALTER TABLE runtime.goals FORCE ROW LEVEL SECURITY;
ALTER TABLE runtime.checkpoint_parts FORCE ROW LEVEL SECURITY;

-- The tasks that wait for a goal which is named by its input, and which they may therefore share.
CREATE TABLE runtime.shared_goal_calls (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    call_key text COLLATE "C",
    goal_key text COLLATE "C" NOT NULL,
    goal_id text NOT NULL,  -- This and the task are the caller's.
    task_id text NOT NULL,
    PRIMARY KEY (tenant_id, call_key)
);
CREATE INDEX calls_of_a_shared_goal ON runtime.shared_goal_calls (tenant_id, goal_key);
CALL platform.protect('runtime.shared_goal_calls', erasable => true);
