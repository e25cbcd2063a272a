-- What it takes to guard every workflow that has a gate.

-- Set while a token's request to delete the workflow waits for a person.
alter table workflows add deletion_asked_at timestamptz;

-- The versions that call a subgraph. Saving a workflow looks among them for gates that it feeds.
create index on workflow_versions (tenant_id, id) where position('"graphId"' in definition) > 0;
