-- Both are null in a row that 0.1.0 wrote last, and are then worked out from its other columns.
ALTER TABLE runtime.tasks ADD call_status text, ADD wait jsonb;
GRANT UPDATE (call_status, wait) ON runtime.tasks TO synedrix_runtime;

-- The task could be decided, and a step that had done its share of work left that to the next one.
ALTER TABLE runtime.tasks ADD postponed boolean NOT NULL DEFAULT false;
GRANT UPDATE (postponed) ON runtime.tasks TO synedrix_runtime;
