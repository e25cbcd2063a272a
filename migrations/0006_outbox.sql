-- Tenants' webhooks, and the work that a commit leaves for the workers.

create table webhooks (
    tenant_id   uuid not null references tenants,
    id          uuid not null,
    -- The rest of the URL is a secret.
    origin      text not null,
    events      text[] not null,
    secret_name text not null generated always as ('webhook/' || id::text) stored,
    created_at  timestamptz not null default now(),
    primary key (tenant_id, id)
);
call isolate_by_tenant('webhooks');
create policy definer on webhooks for select to current_user using (true);
grant select, insert, delete on webhooks to clew_app;

-- It has no foreign keys. One would have every step lock its tenant's webhooks, and fail if one of
-- them was being deleted; and an event must outlive its run.
create table jobs (
    tenant_id    uuid not null,
    id           uuid not null default gen_random_uuid(),
    -- A run's event, 'gate.notice' or 'gate.reminder'.
    kind         text not null,
    -- The webhook that hears of an event, or the person who gets a notice.
    receiver_id  uuid not null,
    execution_id uuid not null,
    -- The history row that caused it.
    sequence     bigint not null,
    workflow_id  uuid,
    node_id      text,
    gate_label   bytea,
    traceparent  text,
    created_at   timestamptz not null default now(),
    -- A claim moves this to the end of its lease, so a job that is dropped comes due by itself.
    -- Null for a dead letter.
    due_at       timestamptz default now(),
    -- Raised when a claim begins or ends. A worker changes a job only under the fence it was given.
    fence        integer not null default 0,
    -- Set before a notice goes out, so that it never goes out twice.
    has_begun    boolean not null default false,
    failures     integer not null default 0,
    last_error   text,
    died_at      timestamptz,
    primary key (tenant_id, id),
    check ((due_at is null) = (died_at is not null))
) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);
create index on jobs (tenant_id, receiver_id, due_at) where due_at is not null;
-- The same rows, spelled so that a search for one receiver's jobs cannot take this index.
create index on jobs (due_at) where died_at is null;
create index on jobs (tenant_id, receiver_id, died_at) where died_at is not null;
call isolate_by_tenant('jobs');
create policy definer on jobs to current_user using (true);
grant select, insert, update, delete on jobs to clew_app;

-- Leases jobs that are due. The `held_` arrays describe the jobs that the caller has already.
--
-- Receivers take turns within a tenant, and tenants among themselves, those with the fewest jobs in
-- hand first. The search hops from one receiver to the next, so a backlog adds nothing to its cost.
-- A suspended tenant's jobs wait.
create function claim_jobs(
    lease_seconds float8, in_all integer, per_tenant integer, per_receiver integer,
    held_tenants uuid[], held_receivers uuid[]
) returns table (
    tenant_id uuid, id uuid, fence integer, kind text, receiver_id uuid, execution_id uuid,
    sequence bigint, workflow_id uuid, node_id text, gate_label bytea, created_at timestamptz,
    failures integer, traceparent text, secret_name text, key_id text, ciphertext bytea
)
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    -- The table swings between empty and full faster than its statistics follow.
    set enable_seqscan = off set enable_bitmapscan = off set jit = off
    set plan_cache_mode = force_generic_plan
as $$
#variable_conflict use_column
declare
    chosen record;
begin
    perform from jobs where died_at is null and due_at <= now() order by due_at limit 1;
    if not found then
        return;
    end if;
    for chosen in
        with recursive receivers as (
            (select tenant_id, receiver_id, due_at from jobs where due_at is not null
             order by tenant_id, receiver_id, due_at limit 1)
            union all
            select following.* from receivers r, lateral (
                select tenant_id, receiver_id, due_at from jobs
                where due_at is not null and (tenant_id, receiver_id) > (r.tenant_id, r.receiver_id)
                order by tenant_id, receiver_id, due_at limit 1
            ) following
        ), loads as materialized (
            select tenant_id, receiver_id, cardinality(places) as tenant_load,
                   (select count(*) from unnest(places) as place
                    where held_receivers[place] = receiver_id) as receiver_load
            from receivers, array_positions(held_tenants, tenant_id) as places
            where due_at <= now() and (
                select suspended_at is null from tenants t where t.tenant_id = receivers.tenant_id
            )
        ), offered as (
            select l.tenant_id, l.tenant_load, job.id, job.due_at, l.receiver_load + row_number()
                   over (partition by l.tenant_id, l.receiver_id order by job.due_at) as turn
            from loads l, lateral (
                select id, due_at from jobs
                where (tenant_id, receiver_id) = (l.tenant_id, l.receiver_id) and due_at <= now()
                order by due_at limit greatest(per_receiver - l.receiver_load, 0)
                for update skip locked
            ) job
            where l.tenant_load < per_tenant
        ), ranked as (
            select tenant_id, id, due_at, tenant_load + row_number()
                   over (partition by tenant_id order by turn, due_at) as turn
            from offered
        )
        select tenant_id, id from ranked where turn <= per_tenant order by turn, due_at limit in_all
    loop
        return query
        with claimed as (
            update jobs set due_at = now() + make_interval(secs => lease_seconds), fence = fence + 1
            where (tenant_id, id) = (chosen.tenant_id, chosen.id)
            returning *
        )
        select c.tenant_id, c.id, c.fence, c.kind, c.receiver_id, c.execution_id, c.sequence,
               c.workflow_id, c.node_id, c.gate_label, c.created_at, c.failures, c.traceparent,
               s.name, s.key_id, s.ciphertext
        from claimed c
        left join webhooks hook on (hook.tenant_id, hook.id) = (chosen.tenant_id, c.receiver_id)
        left join secrets s on (s.tenant_id, s.name) = (chosen.tenant_id, hook.secret_name);
    end loop;
end $$;

create type job_lease as (tenant_id uuid, id uuid, fence integer);

-- This and the next go row by row: a join planned for an empty table would crawl on a full one.
create function renew_job_leases(leases job_lease[], lease_seconds float8) returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off
as $$
declare
    held job_lease;
begin
    foreach held in array leases loop
        update jobs set due_at = now() + make_interval(secs => lease_seconds)
        where (tenant_id, id, fence) = (held.tenant_id, held.id, held.fence);
    end loop;
end $$;

-- A job with no error is done. One with an error is tried again after its wait, if it has one.
create function settle_jobs(leases job_lease[], errors text[], wait_seconds float8[]) returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off
as $$
declare
    outcome record;
begin
    for outcome in
        select * from unnest(leases, errors, wait_seconds) as o (tenant_id, id, fence, error, wait)
    loop
        if outcome.error is null then
            delete from jobs
            where (tenant_id, id, fence) = (outcome.tenant_id, outcome.id, outcome.fence);
        else
            update jobs set
                due_at = now() + make_interval(secs => outcome.wait),
                died_at = case when outcome.wait is null then now() end,
                fence = fence + 1,
                has_begun = false,
                failures = failures + 1,
                last_error = outcome.error
            where (tenant_id, id, fence) = (outcome.tenant_id, outcome.id, outcome.fence);
        end if;
    end loop;
end $$;

-- Returns how many it deleted.
create function delete_old_dead_letters(at_most integer) returns bigint
    language sql security definer set search_path = pg_catalog, public, pg_temp
as $$
    with deleted as (
        delete from jobs where ctid = any (array(
            select ctid from jobs where died_at < now() - interval '30 days'
            limit at_most for update skip locked
        ))
        returning id
    )
    select count(*) from deleted
$$;

revoke all on function claim_jobs, renew_job_leases, settle_jobs, delete_old_dead_letters
    from public;
grant execute on function claim_jobs, renew_job_leases, settle_jobs, delete_old_dead_letters
    to clew_app;
