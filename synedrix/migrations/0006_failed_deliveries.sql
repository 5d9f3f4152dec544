-- A delivery that has run out of tries stays, never due, until it is sent again or its webhook is removed.
ALTER TABLE platform.deliveries ADD failed_at timestamptz, ADD failure text;

-- Each webhook has a line of its own, so that one's backlog is not read on the way to another's.
DROP INDEX platform.deliveries_by_due_time;
CREATE INDEX deliveries_in_line ON platform.deliveries (tenant_id, webhook_id, due_at, sequence) WHERE failed_at IS NULL;
