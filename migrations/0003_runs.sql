-- Runs and their history.

-- A prepared run. Executing it turns this row into a row of `executions`.
create table start_attempts (
    tenant_id    uuid not null,
    id           uuid not null,
    user_id      uuid not null,
    execution_id uuid not null,
    workflow_id  uuid not null,
    version_id   uuid not null,
    parent_id    uuid,
    request      bytea not null,
    -- The answer to replay, if a precondition failed.
    refusal      bytea,
    expires_at   timestamptz not null,
    primary key (tenant_id, id)
);
create index on start_attempts (tenant_id, user_id, expires_at);
call isolate_by_tenant('start_attempts');
create policy definer on start_attempts to current_user using (true);
grant select, insert, update, delete on start_attempts to clew_app;

-- An ordinary step changes no indexed column, and the fill factor leaves room for the new row
-- version in its page, so a step touches none of these indexes.
create table executions (
    tenant_id          uuid not null,
    id                 uuid not null,
    user_id            uuid not null,
    workflow_id        uuid not null,
    version_id         uuid not null,
    start_attempt_id   uuid not null,
    parent_id          uuid,
    -- Raised by every write, and the guard of the next one. Agents see `revision` instead.
    row_version        bigint not null,
    revision           integer not null,
    node_id            text,
    -- The attempt that the run waits on; null once it has ended.
    attempt_id         uuid,
    state              bytea not null,
    -- The history row at which the run began to wait for a person; null if it does not.
    wait_began         bigint,
    has_children       boolean not null default false,
    error_count        integer not null,
    note               bytea,
    folded_note        bytea,
    stop_reason        bytea,
    created_at         timestamptz not null default now(),
    updated_at         timestamptz not null default now(),
    completed_at       timestamptz,
    -- `updated_at` where it can be indexed: a step leaves this null.
    at_rest_since      timestamptz generated always as (
        case when completed_at is not null then updated_at end
    ) stored,
    primary key (tenant_id, id),
    foreign key (tenant_id, user_id) references members,
    check ((attempt_id is null) = (completed_at is not null))
) with (fillfactor = 70);
-- The condition always holds. It keeps the index from queries that name only the tenant: a plan that
-- is made while the table is small would take it for the primary key, and scan all the tenant's runs.
create unique index on executions (tenant_id, start_attempt_id) where start_attempt_id is not null;
create index on executions (tenant_id, user_id, id) where completed_at is null;
-- One for each order in which a person's ended runs are listed.
create index on executions (tenant_id, user_id, id) where at_rest_since is not null;
create index on executions (tenant_id, user_id, created_at, id) where at_rest_since is not null;
create index on executions (tenant_id, user_id, at_rest_since, id) where at_rest_since is not null;
create index on executions (tenant_id, parent_id) where parent_id is not null;
call isolate_by_tenant('executions');
call open_to_batches('executions');
grant select, insert, update on executions to clew_app;

-- A run's large values, kept off its row so that a step which leaves one alone does not rewrite it.
create table execution_values (
    tenant_id    uuid not null,
    execution_id uuid not null,
    id           bigint not null,
    value        bytea not null,
    primary key (tenant_id, execution_id, id)
);
call isolate_by_tenant('execution_values');
grant select, insert, delete on execution_values to clew_app;

-- One row for each write to a run: at once its receipt, its audit record and its provenance.
-- Run ids are UUIDv7, so a range of them is a range of creation times.
create table history (
    tenant_id        uuid not null,
    execution_id     uuid not null,
    -- The run's row version after this write.
    sequence         bigint not null,
    at               timestamptz not null default now(),
    -- Its place in the audit history.
    written_in       bigint not null,
    user_id          uuid not null,
    credential_id    uuid not null,
    address          inet,
    -- As the client named it.
    model            text,
    kind             text not null,
    outcome          text not null,
    node_id          text,
    -- The attempt that this write used up, and the row that had presented it.
    attempt_id       uuid,
    presented_in     bigint,
    fingerprint      bytea,
    input            bytea,
    errors           bytea,
    path             text[] not null,
    next_node_id     text,
    next_attempt_id  uuid,
    -- The exact answer, and the byte offsets of its parts.
    receipt          bytea,
    directive_start  integer,
    directive_end    integer,
    trailer_start    integer,
    -- Which blocks of context the receipt holds, as JSON. Null if it has only its task.
    provenance       bytea,
    -- The terms on which the answer was taken, as JSON, unless they were the usual ones.
    terms            bytea,
    primary key (tenant_id, execution_id, sequence)
) partition by range (execution_id);
call isolate_by_tenant('history');
call open_to_batches('history');
grant select, insert on history to clew_app;

-- Makes the monthly partitions from last month to three months ahead, if they are missing.
create function create_history_partitions() returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    set timezone = 'UTC'
as $$
declare
    month timestamptz;
    partition_name text;
begin
    perform pg_advisory_xact_lock('history'::regclass::bigint);
    for offset_months in -1..3 loop
        month := date_trunc('month', now()) + make_interval(months => offset_months);
        partition_name := 'history_' || to_char(month, 'YYYY_MM');
        continue when to_regclass(partition_name) is not null;
        -- Attaching, unlike CREATE TABLE ... PARTITION OF, does not block steps. The TOAST target
        -- spares an ordinary receipt the cost of compression.
        execute format(
            'create table public.%I (like history including defaults)
                 with (toast_tuple_target = 4096)',
            partition_name);
        call isolate_by_tenant(partition_name::regclass);
        execute format(
            'alter table history attach partition %I for values from (%L) to (%L)',
            partition_name, first_uuid_at(month), first_uuid_at(month + interval '1 month'));
    end loop;
end $$;

create function first_uuid_at(moment timestamptz) returns uuid
    language sql immutable
    return rpad(lpad(to_hex((extract(epoch from moment) * 1000)::bigint), 12, '0'), 32, '0')::uuid;

-- A refusal is a receipt, and stays for a week.
create function delete_expired_start_attempts() returns void
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    delete from start_attempts
    where expires_at < now() - case when refusal is null then '0' else interval '7 days' end
$$;

revoke all on function create_history_partitions, delete_expired_start_attempts from public;
grant execute on function create_history_partitions, delete_expired_start_attempts to clew_app;
