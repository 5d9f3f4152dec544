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

-- Clients' idempotency keys and those that Synedrix makes get a name space each.
ALTER TABLE runtime.goals ADD clients_key boolean NOT NULL DEFAULT true;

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
