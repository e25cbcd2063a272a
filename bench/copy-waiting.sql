-- Copies the one run that waits in a pool, with its history and its offer, until :count of them wait.
create temporary table copies as
select o.tenant_id, o.execution_id as original,
       overlay(gen_random_uuid()::text
               placing first_uuid_at(offered_at + n * interval '1 millisecond')::text::char(14)
               from 1)::uuid as id
from offers o, generate_series(2, :count) n;

insert into history (
    tenant_id, execution_id, sequence, written_in, user_id, credential_id, address, kind, outcome,
    attempt_id, input, path, next_node_id, next_attempt_id, receipt
)
select h.tenant_id, copy.id, sequence, written_in, user_id, credential_id, address, kind, outcome,
       copy.id, input, path, next_node_id, next_attempt_id, receipt
from copies copy join history h on h.execution_id = copy.original order by copy.id;

insert into executions (
    tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, row_version, revision, node_id,
    attempt_id, state, error_count, routing, not_by
)
select e.tenant_id, copy.id, user_id, workflow_id, version_id, copy.id, row_version, revision, node_id,
       attempt_id, state, error_count, routing, not_by
from copies copy join executions e on e.id = copy.original order by copy.id;

insert into offers (tenant_id, execution_id, pool, priority, round, not_by)
select o.tenant_id, copy.id, pool, priority, round, not_by
from copies copy join offers o on o.execution_id = copy.original order by copy.id;
