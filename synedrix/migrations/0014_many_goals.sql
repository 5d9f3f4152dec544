-- Finds goals by label. Row-level security lets only leakproof operators use an index, which rules out GIN over a JSON
-- column. `label` is a digest of the key and the text, since labels are content.
CREATE TABLE runtime.goal_labels (
    tenant_id text COLLATE "C" CHECK (tenant_id <> ''),
    label text COLLATE "C",
    goal_id text COLLATE "C",
    PRIMARY KEY (tenant_id, label, goal_id)
);
CALL platform.protect('runtime.goal_labels', erasable => true);
