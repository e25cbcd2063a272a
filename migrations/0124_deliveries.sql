-- Whether what a tenant has set up works: its receivers, its tokens and its audit history.

create table deliveries (
    tenant_id    uuid not null references tenants,
    -- Named as its secret is.
    receiver     text not null,
    id           uuid not null default gen_random_uuid(),
    at           timestamptz not null default clock_timestamp(),
    what         text not null,
    error        text,
    execution_id uuid,
    primary key (tenant_id, receiver, at, id)
);
call isolate_by_tenant('deliveries');
create policy definer on deliveries to current_user using (true);
grant select, insert, update, delete on deliveries to clew_app;

-- Keeps a receiver's last 20.
create function note_delivery(tenant uuid, whom text, thing text, fault text, run uuid) returns void
    language plpgsql set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
    kept deliveries[];
begin
    kept := array(
        select d from deliveries d where (tenant_id, receiver) = (tenant, whom)
        order by at desc limit 20
    );
    -- Of a flood, only a sample and each change.
    if (kept[20]).at > clock_timestamp() - interval '10 seconds'
        and ((kept[1]).error is null) = (fault is null)
    then
        return;
    end if;
    insert into deliveries (tenant_id, receiver, what, error, execution_id)
    values (tenant, whom, thing, fault, run);
    delete from deliveries where ctid = any (array(
        select ctid from deliveries
        where (tenant_id, receiver) = (tenant, whom) and at <= (kept[20]).at
        for update skip locked
    ));
end $$;

create or replace function settle_jobs(leases job_lease[], errors text[], wait_seconds float8[])
    returns void
    language plpgsql security definer set search_path = pg_catalog, public, pg_temp
    set enable_seqscan = off
as $$
declare
    outcome record;
    job jobs;
begin
    for outcome in
        select * from unnest(leases, errors, wait_seconds) as o (tenant_id, id, fence, error, wait)
    loop
        if outcome.error is null then
            delete from jobs
            where (tenant_id, id, fence) = (outcome.tenant_id, outcome.id, outcome.fence)
            returning * into job;
        else
            update jobs set
                due_at = now() + make_interval(secs => outcome.wait),
                died_at = case when outcome.wait is null then now() end,
                fence = fence + 1,
                has_begun = false,
                failures = failures + 1,
                last_error = outcome.error
            where (tenant_id, id, fence) = (outcome.tenant_id, outcome.id, outcome.fence)
            returning * into job;
        end if;
        perform note_delivery(tenant_id, secret_name, job.kind, outcome.error, job.execution_id)
        from webhooks where (tenant_id, id) = (job.tenant_id, job.receiver_id);
    end loop;
end $$;

alter table api_tokens
    -- Enough of its start to tell it from its holder's others.
    add prefix text,
    add last_used_at timestamptz;
grant update (last_used_at) on api_tokens to clew_app;

-- As before, with `is_use_noted`. What a function returns cannot be altered.
drop function find_credential;
create function find_credential(wanted_hash bytea)
    returns table (
        tenant_id uuid, token_id uuid, user_id uuid, role text, scopes text[],
        agent text, accepted_catalog integer, is_suspended boolean, is_use_noted boolean
    )
    language plpgsql stable security definer set search_path = pg_catalog, public, pg_temp
as $$
begin
    -- Not a SQL function, which would be planned for each call.
    return query
    select t.tenant_id, t.id, t.user_id, m.role, t.scopes, t.agent, t.accepted_catalog,
           o.suspended_at is not null, (t.last_used_at > now() - interval '1 minute') is true
    from api_tokens t join members m using (tenant_id, user_id) join tenants o using (tenant_id)
    where t.secret_hash = wanted_hash
      and t.revoked_at is null and m.status = 'active'
      and (m.vouched_until is null or m.vouched_until > now())
      and (t.expires_at is null or t.expires_at > now());
end $$;
revoke all on function find_credential from public;
grant execute on function find_credential to clew_app;

-- How far the server's last check of the whole history has got.
create table audit_checks (
    tenant_id     uuid primary key references tenants,
    sound_through bigint not null,
    is_over       boolean not null,
    flaw          text,
    checked_at    timestamptz not null default now()
);
call isolate_by_tenant('audit_checks');
grant select, insert, update on audit_checks to clew_app;
