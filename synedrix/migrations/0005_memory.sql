-- A record that has been erased is its own tombstone: it keeps its lineage, and has no content or subject.
CREATE TABLE runtime.memories (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    record_id text COLLATE "C",
    business_instance_id text,
    tier text NOT NULL CHECK (tier IN ('episodic', 'semantic', 'procedural', 'profile')),
    shelf text COLLATE "C",  -- A digest of the Business Instance, the tier and, for a profile, the subject.
    content text,
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', content)) STORED,
    goal_id text NOT NULL,
    task_id text NOT NULL,
    agent_id text,
    correlation_id text NOT NULL,
    causation_id text NOT NULL,
    created_at timestamptz NOT NULL,
    erased_at timestamptz,
    PRIMARY KEY (tenant_id, record_id),
    CONSTRAINT only_a_tombstone_is_empty CHECK ((erased_at IS NULL) = (content IS NOT NULL AND shelf IS NOT NULL))
);

-- An inverted index, kept by hand. Row-level security forbids Postgres a GIN index here, as `@@` is not leakproof.
-- Every record is also filed under the empty word, by which a shelf is listed.
CREATE TABLE runtime.memory_words (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    shelf text COLLATE "C",
    word text COLLATE "C",
    created_at timestamptz,
    record_id text COLLATE "C",
    PRIMARY KEY (tenant_id, shelf, word, created_at, record_id)
);

CALL platform.protect('runtime.memories', '{tier, shelf, content, words, erased_at}', 'OLD.erased_at IS NOT NULL');
CALL platform.protect('runtime.memory_words', erasable => true);

-- The processes' login can only read. It may become the curator for a moment, and inherits nothing from it.
DO $$ BEGIN
    IF to_regrole('synedrix_curator') IS NULL THEN CREATE ROLE synedrix_curator NOLOGIN; END IF;
    -- Roles belong to the server, so another database's owner may have done this already.
    IF NOT pg_has_role('synedrix_runtime', 'synedrix_curator', 'SET') THEN
        GRANT synedrix_curator TO synedrix_runtime WITH INHERIT FALSE, SET TRUE;
    END IF;
END $$;
REVOKE INSERT, UPDATE, DELETE ON runtime.memories, runtime.memory_words FROM synedrix_runtime;
GRANT USAGE ON SCHEMA runtime TO synedrix_curator;
GRANT SELECT, INSERT, UPDATE (tier, shelf, content, erased_at) ON runtime.memories TO synedrix_curator;
GRANT SELECT, INSERT, DELETE ON runtime.memory_words TO synedrix_curator;
