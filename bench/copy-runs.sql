-- Copies each tenant's one run 999 times, half an hour apart, with its whole history.
create temporary table copies as
select e.tenant_id, e.id as original, age,
       overlay(gen_random_uuid()::text placing first_uuid_at(e.created_at - age)::text::char(14)
               from 1)::uuid as id
from executions e, generate_series(999, 1, -1) n, lateral (select n * interval '30 minutes' as age) ago
order by n desc;

create temporary table originals as table history;
analyze copies, originals;

insert into history (
    tenant_id, execution_id, sequence, at, written_in, user_id, credential_id, address, kind, outcome,
    node_id, attempt_id, presented_in, fingerprint, input, path, next_node_id, next_attempt_id, receipt
)
select h.tenant_id, copy.id, sequence, at - age, written_in, user_id, credential_id, address, kind,
       outcome, node_id, attempt_id, presented_in, fingerprint, input, path, next_node_id,
       next_attempt_id, receipt
from copies copy join originals h on h.execution_id = copy.original;

insert into executions (
    tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, row_version, revision, state,
    error_count, created_at, updated_at, completed_at
)
select e.tenant_id, copy.id, user_id, workflow_id, version_id, copy.id, row_version, revision, state,
       error_count, created_at - age, updated_at - age, completed_at - age
from copies copy join executions e on e.id = copy.original;
