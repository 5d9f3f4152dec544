-- A browser's session, or a link that can be traded for one once. Either has the rights of its key, while that lasts.
CREATE TABLE platform.sessions (
    token_hash bytea PRIMARY KEY,
    key_id text COLLATE "C" NOT NULL REFERENCES platform.api_keys,
    is_link boolean NOT NULL,
    expires_at timestamptz NOT NULL
);

-- For display only. Availability is decided by `platform.offers`.
CREATE TABLE platform.workers (
    worker_id text COLLATE "C",
    tenant_id text COLLATE "C",  -- Empty for the operator's.
    offer_ids text[] NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, worker_id)
);

-- Goals with events, up to `sequence`, that the projection may lack.
CREATE TABLE platform.unprojected (
    tenant_id text COLLATE "C",
    goal_id text COLLATE "C",
    sequence integer NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, goal_id)
);
CREATE INDEX unprojected_by_due_time ON platform.unprojected (due_at);

ALTER TABLE platform.deliveries ADD created_at timestamptz NOT NULL DEFAULT now();

GRANT SELECT, INSERT, UPDATE, DELETE ON platform.sessions, platform.workers, platform.unprojected TO synedrix_runtime;
